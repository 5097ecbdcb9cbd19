# @package _global_
# Small trees, for a table whose columns mostly act alone.
defaults:
  - trees

net: {leaves: 8, column_share: 0.5, bags: 3}

candidate:
  suits: [vectors]
  at_least: {budget: 60}
  by_name: false
