# ladle train recipe=autoencoder/fashion_mnist
# Its code is src/ladle/tasks/autoencoder/module.py.
about:
  summary: Fashion-MNIST through a code of 16 numbers.
  data: Fashion-MNIST
  source: fashion_mnist
  test: {mse: 0.00869}
  margin: 0.0003
  seeds: 1
  seconds: 94
  hardware: 2 cores of an AMD EPYC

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
