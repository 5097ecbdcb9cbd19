# @package _global_
# A frozen backbone of timm's.
defaults:
  - override /net: timm
  - override /optim: adamw
  - override /augment: photos

net: {frozen: true, two_stages: true}
data: {size: 224, fit: stretch}
optim: {lr: 0.01, weight_decay: 0.1}
trainer: {max_epochs: 15, min_steps: 300}

candidate:
  suits: [photos]
  on_gpu:
    net: {name: resnet50.a1_in1k}
