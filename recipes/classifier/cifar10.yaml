# ladle train recipe=classifier/cifar10
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: CIFAR-10, sized for a GPU. It has not been run at full size, so it is untuned and states no score.

defaults:
  - override /task: classifier
  - override /data: cifar10
  - override /net: small_conv
  - override /optim: muon
  - override /schedule: linear

task: {label_smoothing: 0.1}
data: {batch_size: 512, val_fraction: 0.05}
net: {width: 128, depth: 3, stem: 2, mirror: true}
optim: {lr: 0.006, weight_decay: 0.1}
augment: {flip: true, shift: 0.125, erase: 0.5}
trainer: {max_epochs: 40}
