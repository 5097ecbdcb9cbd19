# Setting optim._target_ to a torch optimizer picks this. Any further key is an argument of the target.
name: own
_target_: null
lr: null  # By default, the optimizer's own.
weight_decay: null  # Likewise. Biases and gains get none.
pretrained_lr_scale: 0.1  # Pretrained weights take this share of lr.
clip: null  # The greatest gradient norm.
accumulate: 1  # Take each batch in this many parts, to save memory.
groups: null  # Weights with settings of their own. See docs/composing.md.
