# @package _global_
# A perceptron.
defaults:
  - override /net: mlp
  - override /optim: adamw

net: {dropout: 0.1}
trainer: {max_epochs: 15, min_steps: 500}

candidate:
  suits: [vectors]
  trial_items: [2400, 38400]
