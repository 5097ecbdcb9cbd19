# ladle train recipe=anomaly data.path=FOLDER
about:
  summary: Finds defects in your own images, sounds, texts or tables, from good items alone.
  data: magnetic tiles
  source: tiles
  test: {roc_auc: 0.978}
  margin: 0.015
  seeds: 1
  seconds: 292
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: anomaly

data:
  batch_size: 16
  val_fraction: 0.15
trainer:
  max_epochs: 1
callbacks:
  checkpoint: {keep: 0}
  scalars: {every: 5 steps}
  histograms: {every: null}
  gradient_norms: {every: null}

# The data picks one of these, unless net= does.
presets:
  dinov2:
    suits: [photos]
    defaults: [override /net: hub]
    net: {name: facebook/dinov2-small}
    data: {size: 168}
    on_gpu:
      net: {name: facebook/dinov2-base}
      data: {size: 224, batch_size: 32}
  dinov2_112:
    suits: [small images]
    at_most: {channels: 3}
    defaults: [override /net: hub]
    net: {name: facebook/dinov2-small}
    data: {size: 112}
  timm:
    suits: [photos, small images]
    defaults: [override /net: timm]
    net: {frozen: true}
    data: {size: 224}
  sounds:
    suits: [sounds]
    defaults: [override /net: timm]
    net: {frozen: true}
  multilingual: &text
    suits: [texts]
    at_most: {english: 0.05}
    defaults: [override /net: hub]
    net: {name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, neighbours: 2}
    data: {batch_size: 128}
  minilm:
    <<: *text
    at_most: {}
    net: {name: sentence-transformers/all-MiniLM-L6-v2, neighbours: 2}
  values:  # The features are the standardised values themselves.
    suits: [vectors]
    defaults: [override /net: mlp]
    net: {depth: 0, neighbours: 2}
    data: {batch_size: 256}
