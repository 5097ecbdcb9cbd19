# ladle train recipe=classifier/distill teacher.path=RUN
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: A small student of a classifier/fashion_mnist run, trained with its teacher and without.
  data: Fashion-MNIST
  source: fashion_mnist
  teacher: classifier/fashion_mnist
  test: {accuracy: 0.911}
  margin: 0.006
  seeds: 1
  seconds: 94
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /data: fashion_mnist
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

data: {batch_size: 256, val_fraction: 0.05}
net: {width: 8, depth: 1}
trainer: {max_epochs: 4}

members:
  taught:
    teacher: {weight: 0.5, temperature: 2.0}
  alone:
    teacher: {weight: 0.0}
