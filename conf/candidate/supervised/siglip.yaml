# @package _global_
# SigLIP, which can tell classes apart by their names alone. data.classes picks it.
defaults:
  - override /net: hub
  - override /optim: lbfgs

net: {name: google/siglip-base-patch16-224}
data: {fit: stretch}

candidate:
  suits: [photos of named classes]
