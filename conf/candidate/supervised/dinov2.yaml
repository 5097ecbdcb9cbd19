# @package _global_
# A frozen DINOv2.
defaults:
  - solved
  - override /net: hub
  - override /augment: photos

net: {name: facebook/dinov2-small}
data: {size: 168, fit: stretch}

candidate:
  suits: [photos]
  on_gpu:
    net: {name: facebook/dinov2-base}
    data: {size: 224}
