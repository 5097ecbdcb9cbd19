# @package _global_
# TabM, for a small table.
defaults:
  - tabm

trainer: {max_epochs: 40, min_steps: 100}

candidate:
  at_least: {items: 0}
