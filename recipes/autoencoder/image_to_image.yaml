# ladle train recipe=autoencoder/image_to_image data.path=FOLDER
# Its code is src/ladle/tasks/autoencoder/module.py.
about:
  summary: Your own images with a mask or a target image each, as images/ and masks/.

defaults:
  - override /task: autoencoder
  - override /net: unet
  - override /loss: bce
  - override /optim: muon
  - override /schedule: linear

data: {target: auto, batch_size: 16}
augment: {shift: 0.06, rotate: 10.0, scale: 0.1}
optim: {lr: 0.005}
trainer: {max_epochs: 10, min_steps: 400}
