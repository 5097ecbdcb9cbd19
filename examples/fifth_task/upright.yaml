# ladle train recipe=upright.yaml
defaults:
  - override /task: own
  - override /data: digits
  - override /net: mlp

task: {name: upright, _target_: upright}
net: {width: 64}
optim: {lr: 0.01}
trainer: {max_epochs: 5}
