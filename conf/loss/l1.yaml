name: l1
