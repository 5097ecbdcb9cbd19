# ladle train recipe=metric data.path=FOLDER
about:
  summary: Your own folder for each person, product or animal. Picks the net to suit it.

defaults:
  - override /task: metric

data: {val_fraction: 0.15, test_fraction: 0.2}

# What is tried on each kind of data, in order of preference, within each preset's at_least and at_most.
candidates:
  photos: [dinov2, timm]
  texts: [multilingual, minilm, text_conv]

# There is no trial if net= is given, or an override of net, optim, augment or the like. Then it is the first that suits.
# None mirrors: an animal's two flanks differ.
presets:
  timm:
    suits: [photos]
    defaults:
      - override /net: timm
      - override /optim: adamw
    net: {frozen: auto}  # Frozen below 100 training identities.
    data: {size: 96, batch_size: 32}
    optim: {lr: 0.003}
    augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
    trainer: {max_epochs: 4, min_steps: 150}
    on_gpu:
      net: {name: resnet50.a1_in1k}
      data: {size: 224, batch_size: 64}
      trainer: {max_epochs: 20}
  small_conv:
    suits: [small images]
    defaults:
      - override /net: small_conv
      - override /optim: muon
      - override /schedule: linear
    net: {stem: 2}
    optim: {lr: 0.004, weight_decay: 0.3}
    augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
    trainer: {max_epochs: 20, min_steps: 400}
    on_gpu:
      net: {width: 64}
      data: {batch_size: 128}
  sounds:
    suits: [sounds]
    defaults:
      - override /net: small_conv
      - override /optim: muon
      - override /schedule: linear
      - override /augment: sounds
    optim: {lr: 0.004, weight_decay: 0.3}
    trainer: {max_epochs: 15, min_steps: 400}
  text_conv:
    suits: [texts]
    defaults:
      - override /net: text_conv
      - override /optim: adamw
      - override /schedule: linear
      - override /augment: typos
    optim: {lr: 0.005, weight_decay: 0.3}
    trainer: {max_epochs: 10, min_steps: 400}
  mlp:
    suits: [vectors]
    defaults:
      - override /net: mlp
      - override /optim: adamw
    augment: {noise: 0.3}
    trainer: {max_epochs: 20, min_steps: 500}
  dinov2:
    <<: &projected
      at_least: {classes: 2}
      optim: {lr: 0.0003}  # At a higher rate, the projection forgets what the training identities do not need.
      trainer: {max_epochs: 10, min_steps: 150}
    suits: [photos, small images]
    defaults: [override /net: hub, override /optim: adamw]
    net: {name: facebook/dinov2-small}
    data: {size: 168, fit: stretch}
    on_gpu:
      net: {name: facebook/dinov2-base}
      data: {size: 224}
    augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
  multilingual:
    <<: *projected
    suits: [texts]
    at_most: {english: 0.05}
    defaults: [override /net: hub, override /optim: adamw]
    net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  minilm:
    <<: *projected
    suits: [texts]
    defaults: [override /net: hub, override /optim: adamw]
    net: {name: sentence-transformers/all-MiniLM-L6-v2}
  whisper:
    <<: *projected
    suits: [sounds]
    defaults: [override /net: hub, override /optim: adamw]
    net: {name: openai/whisper-base}
  onnx:
    <<: *projected
    suits: [photos, small images]
    defaults: [override /net: onnx, override /optim: adamw]
    net: {embedding_size: auto}
    data: {fit: stretch}
    augment: {shift: 0.06, rotate: 10.0, scale: 0.1, brightness: 0.2, contrast: 0.2, saturation: 0.2, erase: 0.25}
