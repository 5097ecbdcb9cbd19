defaults: [none, _self_]

time_shift: 0.05
time_mask: 0.1
frequency_mask: 0.15
