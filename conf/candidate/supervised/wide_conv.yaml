# @package _global_
# A wider conv net, for many small colour images.
defaults:
  - small_conv

data: {batch_size: 256}
trainer: {max_epochs: 12, precision: fastest}
net: {width: 32}
optim: {lr: 0.01, weight_decay: 0.2}
augment: {shift: 0.12, scale: 0.15, rotate: 8.0, brightness: 0.2, contrast: 0.2, erase: 0.25}

candidate:
  at_least: {items: 20000, channels: 3}
