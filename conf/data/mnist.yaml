defaults: [files, _self_]
name: mnist
