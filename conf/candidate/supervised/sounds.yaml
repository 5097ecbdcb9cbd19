# @package _global_
# A small net on spectrograms.
defaults:
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear
  - override /augment: sounds

optim: {lr: 0.004, weight_decay: 0.1}
trainer: {max_epochs: 10, min_steps: 400}

candidate:
  suits: [sounds]
  trial_items: [600, 38400]
