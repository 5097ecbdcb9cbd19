# ladle train recipe=classifier/compare_nets
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Three nets side by side on the same batches. Add data=files data.path=FOLDER for your own.
  data: The digits
  test: {accuracy: 0.996}
  margin: 0.015
  seeds: 1
  seconds: 19
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /data: digits
  - override /net: mlp
  - override /optim: adamw
  - override /schedule: linear

task: {label_smoothing: 0.05}
trainer: {max_epochs: 15}

# Each member's sections lie over those above.
members:
  linear:
    net: {depth: 0}
    optim: {lr: 0.02}
  mlp:
    net: {dropout: 0.1}
  conv:
    net: {name: small_conv}
    optim: {name: muon}
