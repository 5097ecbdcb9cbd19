# @package _global_
# A critic on a pretrained net's features.
defaults:
  - override /net: projected
  - override /objective: hinge
  - override /optim: adamw

data: {max_size: 64, fit: crop, batch_size: 8}
augment: {shift: 0.125}
net: {code_size: 32}
task: {judge: facebook/dinov2-small, critic_lr_scale: 2.0, variety: 0.4}
optim: {lr: 0.001, beta1: 0.0, beta2: 0.99, weight_decay: 0.0}
trainer: {max_steps: 6000, val_every: 1000 steps, precision: fastest}

candidate:
  suits: [photos, small images]
  at_least: {side: 48}
  at_most: {channels: 3}
  fallback: gan/conv  # It takes over where the pretrained models cannot be fetched.
  on_gpu:
    net: {width: 48, critic_width: 128, code_size: 128}
    data: {max_size: 128, batch_size: 32}
    trainer: {max_steps: 20000, val_every: 2000 steps}
