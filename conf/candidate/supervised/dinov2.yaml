# @package _global_
# A frozen DINOv2.
defaults:
  - solved
  - override /net: hub
  - override /augment: photos

net: {name: facebook/dinov2-small, int8: true}
data: {size: 140, fit: stretch}

candidate:
  suits: [photos]
  trial_items: [150, 600]
  fine_tuned:
    defaults: [{override /schedule: linear}]
    data: {batch_size: 32}
    trainer: {max_epochs: 3, min_steps: 150}
    members:
      frozen: {}
      fine_tuned:
        net: {frozen: false}
        optim:
          name: adamw
          lr: 0.002
          pretrained_lr_scale: 0.005
  on_gpu:
    net: {name: facebook/dinov2-base, int8: false}
    data: {size: 224}
