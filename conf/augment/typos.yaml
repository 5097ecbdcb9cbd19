defaults: [none, _self_]

typos: 0.05
