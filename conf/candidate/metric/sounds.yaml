# @package _global_
# A small net on spectrograms.
defaults:
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear
  - override /augment: sounds

optim: {lr: 0.004, weight_decay: 0.3}
trainer: {max_epochs: 15, min_steps: 400}

candidate:
  suits: [sounds]
