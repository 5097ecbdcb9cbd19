# For a GAN on few images. The discriminator sees real and generated ones through it, so samples do not show it.
defaults: [none, _self_]
shift: 0.125
brightness: 0.2
contrast: 0.2
saturation: 0.3
erase: 0.5
