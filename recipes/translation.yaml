# ladle train recipe=translation data.path=FOLDER
about:
  summary: Turn images of one set into the likes of another, and back, with no pairs.

defaults:
  - override /task: translation
  - override /net: unet
  - override /optim: adamw
  - override /schedule: linear

data: {max_size: 64, fit: crop, batch_size: 2}
augment: {flip: true, shift: 0.125}
optim: {lr: 0.001, beta1: 0.0, beta2: 0.99, weight_decay: 0.0}
schedule: {warmup: 0.01}
trainer: {max_epochs: null, max_steps: 1200, val_every: 400 steps, precision: fastest}

presets:
  pretrained:
    suits: [photos, small images]
    at_most: {channels: 3}
    fallback: from_scratch  # Where its models cannot be fetched.
    net: {critic: resnet18.a1_in1k}
    task: {judge: facebook/dinov2-small}
    on_gpu: &on_gpu
      net: {width: 32, critic_width: 128}
      data: {max_size: 192, batch_size: 8}
      trainer: {max_steps: 10000, val_every: 1000 steps}
  from_scratch:
    suits: [photos, small images]
    on_gpu: *on_gpu
