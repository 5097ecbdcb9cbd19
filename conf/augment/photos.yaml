defaults: [none, _self_]
flip: true
crop: 0.5
brightness: 0.2
contrast: 0.2
saturation: 0.2
