# ladle train recipe=metric/lfw
# Its code is src/ladle/tasks/metric/module.py.
about:
  summary: Faces from scratch, on LFW's development-training people, with CosFace.
  data: pairsDevTest.txt, on LFW re-encoded at JPEG quality 50
  source: lfw
  test: {accuracy_10fold: 0.875}
  margin: 0.035
  seeds: 3
  seconds: 202
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: metric
  - override /data: lfw
  - override /net: small_conv
  - override /loss: cosface
  - override /optim: muon
  - override /schedule: linear

data: {pairs: pairsDevTest.txt, crop: 0.576, size: 48, val_fraction: 0.07}
net: {stem: 2, mirror: true}
loss: {scale: 12.0}
optim: {lr: 0.004, weight_decay: 1.0}
schedule: {final: 0.1}
augment: {flip: true, shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.3, erase: 0.25}
trainer: {max_epochs: 40, val_every: 5 epochs}
