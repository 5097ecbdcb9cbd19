# ladle train recipe=gan data.path=FOLDER
about:
  summary: New images, sounds or vectors like your own, by class if they have labels.

defaults:
  - override /task: gan
  - override /schedule: linear

schedule: {warmup: 0.01}

# The data picks one of these, unless net= does.
presets:
  conv:
    suits: [photos, small images]
    defaults:
      - override /net: conv
      - override /optim: muon
      - override /augment: gan
    data: {max_size: 48, fit: stretch, batch_size: 32}
    objective: {penalty: 5.0}
    optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
    trainer: {max_steps: 3000, val_every: 300 steps}
  sounds:
    suits: [sounds]
    defaults:
      - override /net: conv
      - override /optim: muon
    data: {batch_size: 32}
    objective: {penalty: 5.0}
    optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
    trainer: {max_steps: 3000, val_every: 300 steps}
  mlp:
    suits: [vectors]
    defaults:
      - override /net: mlp
      - override /optim: adamw
    net: {width: 128, code_size: 16}
    task: {critic_lr_scale: 3.0}
    optim: {lr: 0.002, beta1: 0.0, beta2: 0.99}
    trainer: {max_steps: 3000, val_every: 300 steps}
