# @package _global_
# The baseline's features: those of whole tiles.
defaults:
  - dinov2

net: {patches: false}

candidate:
  by_name: false
