# ladle train recipe=autoencoder data.path=FOLDER
# Its code is src/ladle/tasks/autoencoder/module.py.
about:
  summary: Codes and reconstructions of your own images, sounds or vectors.

defaults:
  - override /task: autoencoder
  - override /net: auto
  - override /schedule: linear

# net=auto takes the first of these files of conf/candidate that suits the data.
candidates:
  autoencoder/conv: {}
  autoencoder/sounds: {}
  autoencoder/mlp: {}
