# @package _global_
# A perceptron.
defaults:
  - override /net: mlp
  - override /optim: adamw

net: {code_size: 8}
trainer: {max_epochs: 20, min_steps: 1000}

candidate:
  suits: [vectors]
