# For long runs.
defaults: [photos, _self_]
rotate: 15.0
erase: 0.25
mixup: 0.2
cutmix: 1.0
