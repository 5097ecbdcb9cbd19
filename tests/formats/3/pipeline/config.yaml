# format: 3
recipe: gan
seed: 0
run:
  dir: pipeline
  resume: never
  budget: null
init:
  path: null
  blocks: null
losses: {}
metrics: {}
ramps: {}
members: {}
data:
  name: null
  path: data.npz
  root: null
  input: null
  label: null
  target: null
  group: null
  time: null
  weight: null
  encoding: null
  sheet: null
  columns: {}
  decimal: null
  dates: null
  tidy: true
  force_labels: false
  filter:
    classes: null
    exclude: null
    min_count: null
    max_count: null
    keep: null
  dataset: null
  select: null
  extras: null
  preprocess: null
  encoder: /gone/autoencoder
  detector: null
  cache_features: true
  batch_size: 64
  size: null
  max_size: 64
  fit: pad
  crop: null
  length: null
  rate: null
  val_fraction: 0.1
  test_fraction: 0.15
  split_seed: 0
  splits: null
net:
  name: mlp
  width: 4
  depth: 2
  dropout: 0.0
  code_size: 2
  conditional: true
optim:
  name: adamw
  lr: 0.002
  beta1: 0.0
  beta2: 0.99
  weight_decay: 0.01
  pretrained_lr_scale: 0.1
  clip: null
  accumulate: 1
  groups: null
schedule:
  name: linear
  warmup: 0.01
  final: 0.0
augment:
  flip: false
  shift: 0.0
  rotate: 0.0
  shear: 0.0
  scale: 0.0
  crop: 1.0
  brightness: 0.0
  contrast: 0.0
  saturation: 0.0
  hue: 0.0
  erase: 0.0
  noise: 0.0
  mixup: 0.0
  cutmix: 0.0
  time_shift: 0.0
  time_mask: 0.0
  frequency_mask: 0.0
  typos: 0.0
  typo_kinds: null
trainer:
  max_epochs: null
  max_steps: 20
  min_steps: 0
  val_every: 20steps
  accelerator: auto
  devices: 1
  precision: auto
  compile: false
  sized_for: 0
callbacks:
  scalars:
    every: 50 steps
  histograms:
    every: null
    bins: 64
    keys: []
  gradient_norms:
    every: null
    dead: 1.0e-09
    exploding: 1000.0
    print: false
  tiles:
    every: null
    keys: []
  curves:
    every: null
  progress:
    every: 0.25 minutes
  early_stopping:
    patience: null
  checkpoint:
    every: auto
    keep: 0
logger: {}
objective:
  name: non_saturating
  critic_steps: 1
  penalty: 0.6
  penalty_every: 8
task:
  name: gan
  monitor: auto
  critic_lr_scale: 3.0
  ema: 0.995
  variety: 0.0
  fid: false
  judge: null
