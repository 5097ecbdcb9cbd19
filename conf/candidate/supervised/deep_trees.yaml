# @package _global_
# Large trees that learn slowly.
defaults:
  - trees

net: {leaves: 128, leaf_items: 5, rate: 0.025, column_share: 0.6, bags: 3}

candidate:
  suits: [vectors]
  at_least: {budget: 60}
  by_name: false
