# ladle train recipe=autoencoder/spoken_digits data.path=FOLDER
# Its code is src/ladle/tasks/autoencoder/module.py.
about:
  summary: The Free Spoken Digit Dataset through a code of 32 numbers.
  data: Free Spoken Digits on the official split
  source: fsdd
  test: {mse: 0.00228}
  margin: 0.0003
  seeds: 1
  seconds: 78
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: autoencoder
  - override /net: conv
  - override /optim: muon
  - override /schedule: linear

data: {length: 1.0}
net: {code_size: 32}
optim: {lr: 0.005, weight_decay: 0.05}
trainer: {max_epochs: 30, val_every: 2 epochs}
