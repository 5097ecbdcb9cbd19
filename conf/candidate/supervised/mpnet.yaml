# @package _global_
# A larger encoder of English, if there is time for it.
defaults:
  - minilm

net: {name: sentence-transformers/all-mpnet-base-v2}

candidate:
  at_least: {budget: 600}
  by_name: false
