# @package _global_
# DINOv2, which is frozen on a CPU.
defaults:
  - pretrained
  - override /net: hub

net: {name: facebook/dinov2-small, frozen: true}

candidate:
  suits: [photos, small images]
  on_gpu:
    net: {name: facebook/dinov2-base}
