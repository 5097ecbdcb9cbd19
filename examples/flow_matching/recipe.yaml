# A fork of gan/fashion_mnist: ladle train recipe=examples/flow_matching/recipe.yaml

defaults:
  - override /task: gan
  - override /data: fashion_mnist
  - override /net: conv
  - override /optim: muon
  - override /schedule: linear

data: {val_fraction: 0.05}
net: {width: 48, steps: 8}
optim: {lr: 0.01, weight_decay: 0.03}
schedule: {warmup: 0.01}
trainer: {max_epochs: 6, val_every: 3 epochs}
task:
  module:
    _target_: module.py:FlowMatching
