# ladle train recipe=regressor data.path=TABLE data.label=COLUMN
about:
  summary: One number or several from your own images, sounds, texts or vectors, each with a 90% interval.

defaults:
  - override /task: regressor

# What is tried on each kind of data, in order of preference, within each preset's at_least and at_most.
candidates:
  photos: [dinov2, timm]
  small images: [wide_conv, small_conv, resnet_112, dinov2_112]
  sounds: [sounds, whisper]
  texts: [multilingual, minilm, text_conv]

# There is no trial if net= is given, or an override of net, optim, augment or the like. Then it is the first that suits.
presets:
  timm:
    suits: [photos]
    defaults:
      - override /net: timm
      - override /optim: adamw
      - override /augment: photos  # For net.frozen=false.
    net: {frozen: true, two_stages: true}
    data: {size: 224, fit: stretch}
    optim: {lr: 0.002, weight_decay: 0.1}
    trainer: {max_epochs: 15, min_steps: 300}
    on_gpu:
      net: {name: resnet50.a1_in1k}
  small_conv: &small_conv
    suits: [small images]
    head_start: 0.1  # In a trial the baseline stands in for it, and a trained net does better than that.
    defaults:
      - override /net: small_conv
      - override /optim: muon
      - override /schedule: linear
      - override /augment: light
    data: {batch_size: 128}
    trainer: {max_epochs: 6, min_steps: 400}
    on_gpu:
      net: {width: 64}
      data: {batch_size: 256}
      trainer: {max_epochs: 30}
  sounds:
    suits: [sounds]
    head_start: 0.1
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
  tabm: &tabm
    suits: [vectors]
    at_least: {columns: 1, items: 10000}
    at_most: {columns: 300}
    defaults:
      - override /net: tabm
      - override /optim: adamw
    data: {batch_size: 256}
    optim: {lr: 0.003, weight_decay: 0.03}
    trainer: {max_epochs: 20, min_steps: 1000}
  small_tabm:
    <<: *tabm
    at_least: {columns: 1}
    trainer: {max_epochs: 40, min_steps: 250}  # It soon learns a small table by heart.
  mlp:
    suits: [vectors]
    defaults:
      - override /net: mlp
      - override /optim: adamw
    net: {dropout: 0.1}
    trainer: {max_epochs: 15, min_steps: 500}
  wide_conv:
    <<: *small_conv
    at_least: {items: 20000, channels: 3}
    net: {width: 32}
    data: {batch_size: 256}
    optim: {lr: 0.01, weight_decay: 0.2}
    augment: {shift: 0.12, scale: 0.15, rotate: 8.0, brightness: 0.2, contrast: 0.2, erase: 0.25}
    trainer: {max_epochs: 12, precision: fastest}
  dinov2:
    <<: &solved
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
    on_gpu:
      net: {name: facebook/dinov2-base}
      data: {size: 224}
  resnet_112:
    <<: *solved
    suits: []
    at_least: {side: 28}
    at_most: {items: 10000, channels: 3}
    defaults: [override /net: timm, override /optim: lbfgs]
    net: {frozen: true, two_stages: true}
    data: {size: 112, fit: stretch}
  dinov2_112:
    <<: *solved
    suits: [small images]
    at_least: {side: 28}
    at_most: {items: 10000, channels: 3}
    defaults: [override /net: hub, override /optim: lbfgs, override /augment: light]
    net: {name: facebook/dinov2-small}
    data: {size: 112, fit: stretch}
  multilingual:
    <<: *solved
    suits: [texts]
    at_most: {english: 0.05}
    defaults: [override /net: hub, override /optim: lbfgs]
    net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, ngrams: true}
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
  onnx:
    <<: *solved
    suits: [photos, small images]
    defaults: [override /net: onnx, override /optim: lbfgs]
    data: {fit: stretch}
