# ladle train recipe=classifier/fashion_mnist
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Fashion-MNIST with a five-conv net and Muon.
  data: Fashion-MNIST
  source: fashion_mnist
  test: {accuracy: 0.932}
  margin: 0.004
  seeds: 1
  seconds: 82
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /data: fashion_mnist
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

task: {label_smoothing: 0.1}
data: {batch_size: 256, val_fraction: 0.05}
net: {mirror: true}
augment: {flip: true}
trainer: {max_epochs: 8}
