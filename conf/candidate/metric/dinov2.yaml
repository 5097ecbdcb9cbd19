# @package _global_
# A frozen DINOv2.
defaults:
  - override /net: hub
  - override /optim: adamw

optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
trainer: {max_epochs: 10, min_steps: 150}
net: {name: facebook/dinov2-small}
data: {size: 168, fit: stretch}
augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}

candidate:
  suits: [photos]
  at_least: {classes: 2}
  on_gpu:
    net: {name: facebook/dinov2-base}
    data: {size: 224}
