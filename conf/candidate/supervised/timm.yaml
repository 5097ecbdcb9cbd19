# @package _global_
# A frozen backbone of timm's.
defaults:
  - solved
  - override /net: timm
  - override /augment: photos

net: {frozen: true, two_stages: true}
data: {size: 224, fit: stretch}

candidate:
  suits: [photos]
  trial_items: [150, 600]
  by_descent:
    data: {batch_size: 64}
    optim: {lr: 0.01, weight_decay: 0.1, pretrained_lr_scale: 0.1}
    trainer: {max_epochs: 15, min_steps: 300}
  on_gpu:
    net: {name: resnet50.a1_in1k}
