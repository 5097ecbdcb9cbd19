# ladle train recipe=autoencoder/fashion_mnist
about:
  summary: Fashion-MNIST through a code of 16 numbers.
  source: fashion_mnist

defaults:
  - override /task: autoencoder
  - override /data: fashion_mnist
  - override /net: conv
  - override /optim: muon
  - override /schedule: linear

data: {batch_size: 256, val_fraction: 0.05}
net: {hidden: 256}
optim: {lr: 0.01, weight_decay: 0.05}
trainer: {max_epochs: 7}
