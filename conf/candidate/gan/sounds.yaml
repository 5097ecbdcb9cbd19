# @package _global_
# A small net on spectrograms.
defaults:
  - override /net: conv
  - override /optim: muon

data: {batch_size: 32}
objective: {penalty: 5.0}
optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
trainer: {max_steps: 3000, val_every: 300 steps}

candidate:
  suits: [sounds]
