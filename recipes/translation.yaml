# ladle train recipe=translation data.path=FOLDER
# Its code is src/ladle/tasks/translation/module.py.
about:
  summary: Turn images of one set into the likes of another, and back, with no pairs.

defaults:
  - override /task: translation
  - override /net: auto
  - override /optim: adamw
  - override /schedule: linear

data: {max_size: 64, fit: crop, batch_size: 2}
augment: {flip: true, shift: 0.125}
optim: {lr: 0.001, beta1: 0.0, beta2: 0.99, weight_decay: 0.0}
schedule: {warmup: 0.01}
trainer: {max_epochs: null, max_steps: 1200, val_every: 400 steps, precision: fastest}

# net=auto takes the first of these files of conf/candidate that suits the data.
candidates:
  translation/pretrained: {}
  translation/from_scratch: {}
