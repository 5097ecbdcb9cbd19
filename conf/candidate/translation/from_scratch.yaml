# @package _global_
# A U-Net, with a critic on pixels.
defaults:
  - override /net: unet

candidate:
  suits: [photos, small images]
  on_gpu:
    net: {width: 32, critic_width: 128}
    data: {max_size: 192, batch_size: 8}
    trainer: {max_steps: 10000, val_every: 1000 steps}
