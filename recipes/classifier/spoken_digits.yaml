# ladle train recipe=classifier/spoken_digits data.path=FOLDER
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: The Free Spoken Digit Dataset, as train/DIGIT/ and test/DIGIT/.
  data: Free Spoken Digits on the official split
  source: fsdd
  test: {accuracy: 1.0}
  margin: 0.02
  seeds: 1
  seconds: 24
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear
  - override /augment: sounds

task: {label_smoothing: 0.1}
data: {length: 1.0}
optim: {lr: 0.004, weight_decay: 0.1}
trainer: {max_epochs: 10}
