# @package _global_
# A frozen ResNet, on enlarged small images.
defaults:
  - solved
  - override /net: timm

net: {frozen: true, two_stages: true}
data: {size: 112, fit: stretch}

candidate:
  suits: [small images]
  at_least: {side: 28}
  at_most: {items: 10000, channels: 3}
  by_name: false  # Only a selection picks it.
