# @package _global_
# A frozen MiniLM.
defaults:
  - override /net: hub

net: {name: sentence-transformers/all-MiniLM-L6-v2, neighbours: 2}
data: {batch_size: 128}

candidate:
  suits: [texts]
  at_most: {}
