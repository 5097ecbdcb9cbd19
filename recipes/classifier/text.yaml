# ladle train recipe=classifier/text data.path=TABLE
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Your own texts in any script, character by character.
  data: waimai_10k, with a drawn split
  source: waimai_10k.csv
  test: {accuracy: 0.895}
  margin: 0.012
  seeds: 1
  seconds: 31
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /net: text_conv
  - override /optim: adamw
  - override /schedule: linear
  - override /augment: typos

task: {label_smoothing: 0.05}
optim: {lr: 0.005, weight_decay: 0.3}
trainer: {max_epochs: 4, min_steps: 250}
