# ladle train recipe=autoencoder/fashion_mnist_vae
# Its code is src/ladle/tasks/autoencoder/module.py.
about:
  summary: A variational autoencoder on Fashion-MNIST.
  data: Fashion-MNIST
  source: fashion_mnist
  test: {mse: 0.011}
  margin: 0.0005
  seeds: 1
  seconds: 100
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: autoencoder
  - override /data: fashion_mnist
  - override /net: conv
  - override /loss: bce
  - override /optim: muon
  - override /schedule: linear

data: {batch_size: 256, val_fraction: 0.05}
net: {hidden: 256, variational: true}
optim: {lr: 0.01, weight_decay: 0.05}
trainer: {max_epochs: 6}
