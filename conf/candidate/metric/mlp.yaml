# @package _global_
# A perceptron.
defaults:
  - override /net: mlp
  - override /optim: adamw

augment: {noise: 0.3}
trainer: {max_epochs: 20, min_steps: 500}

candidate:
  suits: [vectors]
