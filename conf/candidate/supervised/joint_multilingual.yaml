# @package _global_
# The same, for texts that are not English.
defaults:
  - joint

net: {text: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}}

candidate:
  at_least: {english: 0}
  at_most: {english: 0.05}
