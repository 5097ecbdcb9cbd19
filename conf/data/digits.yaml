defaults: [files, _self_]
name: digits
