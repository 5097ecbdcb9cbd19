# ladle train recipe=classifier/digits
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: The 8x8 digits inside scikit-learn. Needs no download.
  data: The digits
  test: {accuracy: 1.0}
  margin: 0.015
  seeds: 1
  seconds: 13
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /data: digits
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

task: {label_smoothing: 0.1}
net: {width: 32}
augment: {rotate: 10.0, scale: 0.1, shift: 0.05}
trainer: {max_epochs: 15}
