# Safe for nearly any images: nothing is mirrored or recoloured.
defaults: [none, _self_]
shift: 0.06
