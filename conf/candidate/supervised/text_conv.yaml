# @package _global_
# A conv net on characters, from scratch.
defaults:
  - override /net: text_conv
  - override /optim: adamw
  - override /schedule: linear
  - override /augment: typos

optim: {lr: 0.005, weight_decay: 0.3}
trainer: {max_epochs: 4, min_steps: 250}

candidate:
  suits: [texts]
  at_least: {budget: 600}
