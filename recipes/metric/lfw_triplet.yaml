# ladle train recipe=metric/lfw_triplet
# Its code is src/ladle/tasks/metric/module.py.
about:
  summary: Faces from scratch, on LFW's development-training people, with semi-hard triplets.
  data: pairsDevTest.txt, on LFW re-encoded at JPEG quality 50
  source: lfw
  test: {accuracy_10fold: 0.882}
  margin: 0.035
  seeds: 1
  seconds: 198
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: metric
  - override /data: lfw
  - override /net: small_conv
  - override /loss: triplet
  - override /optim: muon
  - override /schedule: linear

data: {pairs: pairsDevTest.txt, crop: 0.576, size: 48, val_fraction: 0.07, batch_size: 128}
net: {stem: 2, mirror: true}
optim: {lr: 0.004, weight_decay: 0.3}
augment: {flip: true, shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.3, erase: 0.25}
trainer: {max_epochs: 40, val_every: 5 epochs}
