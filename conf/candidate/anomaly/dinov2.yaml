# @package _global_
# A frozen DINOv2.
defaults:
  - override /net: hub

net: {name: facebook/dinov2-small}
data: {size: 168}

candidate:
  suits: [photos]
  on_gpu:
    net: {name: facebook/dinov2-base}
    data: {size: 224, batch_size: 32}
