flip: false  # Mirror half of the images, left to right.
shift: 0.0  # Up to this share of each side.
rotate: 0.0  # Up to this many degrees either way.
shear: 0.0  # Likewise.
scale: 0.0  # Zoom in or out by up to this share.
crop: 1.0  # Resized crop: the least share of the area to keep.
brightness: 0.0  # Change by up to this share.
contrast: 0.0
saturation: 0.0
hue: 0.0  # Up to this share of a turn round the colour wheel.
erase: 0.0  # The chance that a rectangle is blanked.
noise: 0.0  # Gaussian, in standard deviations of the data.
mixup: 0.0  # The alpha of the beta distribution. For classifiers.
cutmix: 0.0  # Likewise.
time_shift: 0.0  # Sounds: up to this share of the length.
time_mask: 0.0  # Sounds: silence a stretch of up to this share.
frequency_mask: 0.0  # Likewise, of the bands.
typos: 0.0  # Text: the chance for each character.
typo_kinds: null  # Some of [sound, shape, keyboard, swap, drop]. By default, all.
