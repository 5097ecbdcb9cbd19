defaults: [files, _self_]
name: cifar10
