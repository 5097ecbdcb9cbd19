# @package _global_
# Conv nets, from scratch.
defaults:
  - override /net: conv
  - override /optim: muon
  - override /augment: gan

data: {max_size: 48, fit: stretch, batch_size: 32}
objective: {penalty: 5.0}
optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
trainer: {max_steps: 3000, val_every: 300 steps}

candidate:
  suits: [photos, small images]
  on_gpu:
    net: {width: 48}
    data: {max_size: 64, batch_size: 64}
    trainer: {max_steps: 20000, val_every: 2000 steps}
