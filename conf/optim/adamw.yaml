name: adamw
lr: 0.003
beta1: 0.9
beta2: 0.999
weight_decay: 0.01
pretrained_lr_scale: 0.1  # Pretrained weights take this share of lr.
clip: null  # The greatest gradient norm.
accumulate: 1  # Take each batch in this many parts, to save memory.
groups: null  # Weights with settings of their own. See docs/composing.md.
