# @package _global_
# A backbone of timm's, frozen below 100 training identities.
defaults:
  - override /net: timm
  - override /optim: adamw

net: {frozen: auto}
data: {size: 96, batch_size: 32}
optim: {lr: 0.003}
augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
trainer: {max_epochs: 4, min_steps: 150}

candidate:
  suits: [photos]
  on_gpu:
    net: {name: resnet50.a1_in1k}
    data: {size: 224, batch_size: 64}
    trainer: {max_epochs: 20}
