# @package _global_
# TabM, for a large table.
defaults:
  - override /net: tabm
  - override /optim: adamw

data: {batch_size: 256}
optim: {lr: 0.003, weight_decay: 0.03}
trainer: {max_epochs: 20, min_steps: 1000}

candidate:
  suits: [vectors]
  trial_items: [2400, 38400]
  at_least: {columns: 1, items: 10000}
  at_most: {columns: 300}
