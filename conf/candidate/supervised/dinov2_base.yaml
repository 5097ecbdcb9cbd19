# @package _global_
# A larger DINOv2, if there is time for it.
defaults:
  - dinov2

net: {name: facebook/dinov2-base}
data: {size: 224}

candidate:
  at_least: {budget: 600}
  by_name: false
