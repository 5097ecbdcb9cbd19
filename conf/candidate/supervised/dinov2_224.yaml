# @package _global_
# DINOv2 on larger images, if there is time for it.
defaults:
  - dinov2

data: {size: 224}

candidate:
  at_least: {budget: 240}
  by_name: false
  on_gpu:
    data: {size: 336}
