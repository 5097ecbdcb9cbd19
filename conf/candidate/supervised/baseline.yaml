# @package _global_
# The task's baseline: trees with LightGBM's usual settings for a table, and otherwise a linear model.
defaults:
  - override /net: linear
  - override /optim: lbfgs

candidate:
  suits: [photos, small images, sounds, texts, vectors, series]
  baseline: true
  by_name: false
