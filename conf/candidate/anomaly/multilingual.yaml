# @package _global_
# A frozen multilingual MiniLM.
defaults:
  - override /net: hub

net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, neighbours: 2}
data: {batch_size: 128}

candidate:
  suits: [texts]
  at_most: {english: 0.05}
