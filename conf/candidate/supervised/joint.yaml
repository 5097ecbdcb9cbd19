# @package _global_
# One head on the features of a row's texts, files and values.
defaults:
  - solved
  - override /net: joint

data: {size: 168, fit: stretch}

candidate:
  suits: [rows of several inputs]
  at_least: {english: 0.0500001}
