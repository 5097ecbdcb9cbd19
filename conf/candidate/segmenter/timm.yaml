# @package _global_
# A backbone of timm's, which is frozen on a CPU.
defaults:
  - pretrained
  - override /net: timm

net: {frozen: true}
optim: {pretrained_lr_scale: 0.05}

candidate:
  suits: [photos, small images]
