# @package _global_
# A frozen multilingual MiniLM.
defaults:
  - solved
  - override /net: hub

net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, ngrams: true}

candidate:
  suits: [texts]
  at_most: {english: 0.05}
