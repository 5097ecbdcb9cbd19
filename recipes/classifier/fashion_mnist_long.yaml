# ladle train recipe=classifier/fashion_mnist_long
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Fashion-MNIST with a wider net, for longer.
  data: Fashion-MNIST
  source: fashion_mnist
  test: {accuracy: 0.944}
  margin: 0.006
  seeds: 1
  seconds: 1026
  hardware: 2 cores of an Intel Xeon

defaults:
  - override /task: classifier
  - override /data: fashion_mnist
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

task: {label_smoothing: 0.1}
data: {batch_size: 256, val_fraction: 0.05}
net: {width: 32, mirror: true}
optim: {lr: 0.006, weight_decay: 0.1}
augment: {flip: true, shift: 0.04, erase: 0.25}
trainer: {max_epochs: 24}
