# @package _global_
# What the pretrained encoders share. The augmentation is off while their features are cached.
data: {min_size: 224}
augment: {flip: true, crop: 0.5, brightness: 0.2, contrast: 0.2}

candidate:
  on_gpu:
    net: {frozen: false, decoder_width: 32}
    data: {min_size: 448, max_size: 504}
    trainer: {max_epochs: 30, min_steps: 1000}
