# @package _global_
# A frozen multilingual MiniLM.
defaults:
  - minilm

net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}

candidate:
  at_most: {english: 0.05}
