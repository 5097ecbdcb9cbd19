# @package _global_
# A frozen DINOv2, on enlarged small images.
defaults:
  - solved
  - override /net: hub
  - override /augment: light

net: {name: facebook/dinov2-small, int8: true}
data: {size: 112, fit: stretch}

candidate:
  suits: [small images]
  at_least: {side: 28}
  at_most: {items: 10000, channels: 3}
  on_gpu:
    net: {int8: false}
