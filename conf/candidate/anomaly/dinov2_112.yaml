# @package _global_
# A frozen DINOv2, on enlarged small images.
defaults:
  - override /net: hub

net: {name: facebook/dinov2-small}
data: {size: 112}

candidate:
  suits: [small images]
  at_most: {channels: 3}
