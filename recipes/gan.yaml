# ladle train recipe=gan data.path=FOLDER
about:
  summary: New images, sounds or vectors like your own, by class if they have labels.

defaults:
  - override /task: gan
  - override /schedule: linear

schedule: {warmup: 0.01}

# The data picks one of these, unless net= does.
presets:
  projected:
    suits: [photos, small images]
    at_least: {side: 48}
    at_most: {channels: 3}
    fallback: conv  # Where its models cannot be fetched.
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
    on_gpu:
      net: {width: 48, critic_width: 128, code_size: 128}
      data: {max_size: 128, batch_size: 32}
      trainer: {max_steps: 20000, val_every: 2000 steps}
  judged_conv:
    <<: &conv
      suits: [photos, small images]
      defaults:
        - override /net: conv
        - override /optim: muon
        - override /augment: gan
      data: {max_size: 48, fit: stretch, batch_size: 32}
      objective: {penalty: 5.0}
      optim: {lr: 0.01, momentum: 0.5, beta1: 0.5, beta2: 0.99, weight_decay: 0.03}
      trainer: {max_steps: 3000, val_every: 300 steps}
      on_gpu:
        net: {width: 48}
        data: {max_size: 64, batch_size: 64}
        trainer: {max_steps: 20000, val_every: 2000 steps}
    at_least: {side: 48}
    at_most: {channels: 3}
    fallback: conv
    task: {judge: facebook/dinov2-small}
  conv: *conv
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
