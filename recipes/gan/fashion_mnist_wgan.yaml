# ladle train recipe=gan/fashion_mnist_wgan
# Its code is src/ladle/tasks/gan/module.py.
about:
  summary: A conditional WGAN-GP on Fashion-MNIST.
  data: Fashion-MNIST
  source: fashion_mnist
  test: {frechet: 1.41}
  margin: 0.4
  seeds: 1
  seconds: 203
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: gan
  - override /data: fashion_mnist
  - override /net: conv
  - override /objective: wgan_gp
  - override /optim: muon
  - override /schedule: linear

data: {val_fraction: 0.05}
optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
schedule: {warmup: 0.01}
trainer: {max_epochs: 2, val_every: 300 steps}
