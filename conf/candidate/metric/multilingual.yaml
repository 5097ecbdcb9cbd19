# @package _global_
# A frozen multilingual MiniLM.
defaults:
  - override /net: hub
  - override /optim: adamw

optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
trainer: {max_epochs: 10, min_steps: 150}
net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}

candidate:
  suits: [texts]
  at_least: {classes: 2}
  at_most: {english: 0.05}
