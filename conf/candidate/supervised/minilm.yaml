# @package _global_
# A frozen MiniLM.
defaults:
  - solved
  - override /net: hub

net: {name: sentence-transformers/all-MiniLM-L6-v2, ngrams: true}

candidate:
  suits: [texts]
