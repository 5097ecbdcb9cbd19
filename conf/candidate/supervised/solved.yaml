# @package _global_
# What the candidates whose head is solved share. by_descent is for overrides that only gradient descent can use.
defaults:
  - override /optim: lbfgs

candidate:
  by_descent:
    defaults: [{override /optim: adamw}]
    data: {batch_size: 32}
    optim: {lr: 0.002, pretrained_lr_scale: 0.02}
    trainer: {max_epochs: 5, min_steps: 200}
