defaults: [files, _self_]
name: fashion_mnist
