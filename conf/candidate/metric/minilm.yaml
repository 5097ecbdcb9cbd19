# @package _global_
# A frozen MiniLM.
defaults:
  - override /net: hub
  - override /optim: adamw

optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
trainer: {max_epochs: 10, min_steps: 150}
net: {name: sentence-transformers/all-MiniLM-L6-v2}

candidate:
  suits: [texts]
  at_least: {classes: 2}
