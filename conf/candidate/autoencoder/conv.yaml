# @package _global_
# Conv nets, from scratch.
defaults:
  - override /net: conv
  - override /optim: muon

net: {code_size: 32}
optim: {lr: 0.005}
trainer: {max_epochs: 10, min_steps: 500}

candidate:
  suits: [photos, small images]
  on_gpu:
    net: {width: 64, hidden: 512}
    data: {max_size: 128, batch_size: 128}
    trainer: {max_epochs: 50, min_steps: 2000}
