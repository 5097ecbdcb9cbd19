# @package _global_
# A small conv net, from scratch.
defaults:
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

net: {stem: 2}
optim: {lr: 0.004, weight_decay: 0.3}
augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
trainer: {max_epochs: 20, min_steps: 400}

candidate:
  suits: [small images]
  on_gpu:
    net: {width: 64}
    data: {batch_size: 128}
