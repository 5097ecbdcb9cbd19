# A fork of autoencoder/fashion_mnist: ladle train recipe=examples/vq_vae/recipe.yaml

defaults:
  - override /task: autoencoder
  - override /data: fashion_mnist
  - override /net: conv
  - override /optim: muon
  - override /schedule: linear

data: {batch_size: 256, val_fraction: 0.05}
net: {width: 32, tokens: 256, token_size: 8}
optim: {lr: 0.01, weight_decay: 0.05}
trainer: {max_epochs: 4}
task:
  module:
    _target_: module.py:VqVae
  commitment: 0.25
