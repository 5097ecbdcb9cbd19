# @package _global_
# A perceptron.
defaults:
  - override /net: mlp
  - override /optim: adamw

net: {width: 128, code_size: 16}
task: {critic_lr_scale: 3.0}
optim: {lr: 0.002, beta1: 0.0, beta2: 0.99}
trainer: {max_steps: 3000, val_every: 300 steps}

candidate:
  suits: [vectors]
