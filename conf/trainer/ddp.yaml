defaults: [auto, _self_]
devices: auto
