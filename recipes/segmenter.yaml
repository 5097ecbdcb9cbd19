# ladle train recipe=segmenter data.path=FOLDER
# Its code is src/ladle/tasks/segmenter/module.py.
about:
  summary: Gives each pixel a class, from your own images with masks or polygons.
  data: street scenes
  source: streets
  test: {iou: 0.657}
  margin: 0.02
  seeds: 1
  seconds: 243
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: segmenter
  - override /net: auto
  - override /optim: muon
  - override /schedule: linear

data: {batch_size: 8, max_size: 280}
optim: {lr: 0.01, pretrained_lr_scale: 0.005}
trainer: {max_epochs: 9, min_steps: 300, val_every: 3 epochs}

# net=auto takes the first of these files of conf/candidate that can be had.
candidates:
  segmenter/dinov2: {}
  segmenter/timm: {}
  segmenter/unet: {}
