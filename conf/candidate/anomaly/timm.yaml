# @package _global_
# A frozen backbone of timm's.
defaults:
  - override /net: timm

net: {frozen: true}
data: {size: 224}

candidate:
  suits: [photos, small images]
