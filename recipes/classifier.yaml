# ladle train recipe=classifier data.path=FOLDER
about:
  summary: Your own images, sounds, texts or vectors, with a class or tags. Picks the net to suit them.
  data: TensorFlow's flower photos, shrunk to 176 px
  source: flowers
  test: {accuracy: 0.902}
  margin: 0.015
  seeds: 3
  seconds: 91
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier

task:
  label_smoothing: 0.05

# The data picks one of these, unless net= does.
presets:
  timm:
    suits: [photos]
    defaults:
      - override /net: timm
      - override /optim: adamw
      - override /augment: photos  # For net.frozen=false.
    net: {frozen: true, two_stages: true}
    data: {size: 224, fit: stretch}
    optim: {lr: 0.01, weight_decay: 0.1}
    trainer: {max_epochs: 15, min_steps: 300}
  small_conv:
    suits: [small images]
    defaults:
      - override /net: small_conv
      - override /optim: muon
      - override /schedule: linear
      - override /augment: light
    data: {batch_size: 128}
    trainer: {max_epochs: 6, min_steps: 400}
  sounds:
    suits: [sounds]
    defaults:
      - override /net: small_conv
      - override /optim: muon
      - override /schedule: linear
      - override /augment: sounds
    optim: {lr: 0.004, weight_decay: 0.1}
    trainer: {max_epochs: 10, min_steps: 400}
  text_conv:
    suits: [texts]
    defaults:
      - override /net: text_conv
      - override /optim: adamw
      - override /schedule: linear
      - override /augment: typos
    optim: {lr: 0.005, weight_decay: 0.3}
    trainer: {max_epochs: 4, min_steps: 250}
  text_rnn:
    suits: [texts]
    defaults:
      - override /net: text_rnn
      - override /optim: adamw
      - override /schedule: linear
      - override /augment: typos
    optim: {lr: 0.005, weight_decay: 0.3}
    trainer: {max_epochs: 4, min_steps: 250}
  mlp:
    suits: [vectors]
    defaults:
      - override /net: mlp
      - override /optim: adamw
    net: {dropout: 0.1}
    trainer: {max_epochs: 15, min_steps: 500}
  dinov2:
    <<: &solved
      task: {label_smoothing: 0.0}
      trainer: {max_epochs: 8}
      by_descent:  # For net.frozen=false, and for overrides of optim, schedule, losses and the like.
        defaults: [override /optim: adamw]
        data: {batch_size: 32}
        optim: {lr: 0.002, pretrained_lr_scale: 0.02}
        trainer: {max_epochs: 5, min_steps: 200}
    suits: [photos]
    defaults: [override /net: hub, override /optim: lbfgs, override /augment: photos]
    net: {name: facebook/dinov2-small}
    data: {size: 168, fit: stretch}
  dinov2_112:
    <<: *solved
    suits: [small images]
    defaults: [override /net: hub, override /optim: lbfgs, override /augment: light]
    net: {name: facebook/dinov2-small}
    data: {size: 112, fit: stretch}
  minilm:
    <<: *solved
    suits: [texts]
    defaults: [override /net: hub, override /optim: lbfgs]
    net: {name: sentence-transformers/all-MiniLM-L6-v2, ngrams: true}
  whisper:
    <<: *solved
    suits: [sounds]
    defaults: [override /net: hub, override /optim: lbfgs]
    net: {name: openai/whisper-base}
