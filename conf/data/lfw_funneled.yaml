defaults: [files, _self_]
name: lfw_funneled
