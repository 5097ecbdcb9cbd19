# @package _global_
# Trees with random thresholds, which are smoother.
defaults:
  - trees

net: {leaves: 96, leaf_items: 5, random_splits: true, column_share: 1.0, bags: 3}

candidate:
  suits: [vectors]
  at_least: {budget: 60}
  by_name: false
