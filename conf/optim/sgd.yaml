name: sgd
lr: 0.05
momentum: 0.9
weight_decay: 0.0005
pretrained_lr_scale: 0.1  # Pretrained weights take this share of lr.
clip: null  # The greatest gradient norm.
accumulate: 1  # Take each batch in this many parts, to save memory.
groups: null  # Weights with settings of their own. See docs/composing.md.
