# @package _global_
# A linear model of a table.
defaults:
  - solved
  - override /net: linear

candidate:
  suits: [vectors]
  at_least: {columns: 1}
