# ladle train recipe=classifier/text data.path=TABLE
about:
  summary: Your own texts in any script, character by character.

defaults:
  - override /task: classifier
  - override /net: text_conv
  - override /optim: adamw
  - override /schedule: linear
  - override /augment: typos

task: {label_smoothing: 0.05}
trainer: {max_epochs: 6, min_steps: 400}
