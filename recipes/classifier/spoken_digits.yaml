# ladle train recipe=classifier/spoken_digits data.path=FOLDER
about:
  summary: The Free Spoken Digit Dataset, as train/DIGIT/ and test/DIGIT/.
  source: fsdd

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
