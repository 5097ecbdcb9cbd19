# ladle train recipe=autoencoder data.path=FOLDER
about:
  summary: Codes and reconstructions of your own images, sounds or vectors.

defaults:
  - override /task: autoencoder
  - override /schedule: linear

# The data picks one of these, unless net= does.
presets:
  conv:
    suits: [photos, small images]
    defaults:
      - override /net: conv
      - override /optim: muon
    net: {code_size: 32}
    optim: {lr: 0.005}
    trainer: {max_epochs: 10, min_steps: 500}
    on_gpu:
      net: {width: 64, hidden: 512}
      data: {max_size: 128, batch_size: 128}
      trainer: {max_epochs: 50, min_steps: 2000}
  sounds:
    suits: [sounds]
    defaults:
      - override /net: conv
      - override /optim: muon
    net: {code_size: 32}
    optim: {lr: 0.005}
    trainer: {max_epochs: 20, min_steps: 500}
  mlp:
    suits: [vectors]
    defaults:
      - override /net: mlp
      - override /optim: adamw
    net: {code_size: 8}
    trainer: {max_epochs: 20, min_steps: 1000}
