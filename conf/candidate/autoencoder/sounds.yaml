# @package _global_
# A small net on spectrograms.
defaults:
  - override /net: conv
  - override /optim: muon

net: {code_size: 32}
optim: {lr: 0.005}
trainer: {max_epochs: 20, min_steps: 500}

candidate:
  suits: [sounds]
