# @package _global_
# Boosted trees.
defaults:
  - override /net: trees
  - override /optim: none

candidate:
  suits: [vectors]
  trial_items: [2400, 38400]
