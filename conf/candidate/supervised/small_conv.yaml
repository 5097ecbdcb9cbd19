# @package _global_
# A small conv net, from scratch.
defaults:
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear
  - override /augment: light

data: {batch_size: 128}
trainer: {max_epochs: 6, min_steps: 400}

candidate:
  suits: [small images]
  trial_items: [600, 38400]
  on_gpu:
    net: {width: 64}
    data: {batch_size: 256}
    trainer: {max_epochs: 30}
