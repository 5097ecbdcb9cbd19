# @package _global_
# A U-Net from scratch.
defaults:
  - override /net: unet

data: {max_size: 168}
augment: {flip: true, crop: 0.5, brightness: 0.2, contrast: 0.2}

candidate:
  suits: [photos, small images]
  on_gpu:
    net: {width: 32}
    data: {max_size: 504}
    trainer: {max_epochs: 60, min_steps: 3000}
