# format: 3
recipe: forked
seed: 0
run:
  dir: fork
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
  encoder: null
  detector: null
  cache_features: true
  batch_size: 128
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
  balance: auto
  classes: null
  folds: null
net:
  name: small_conv
  width: 2
  depth: 2
  stem: 1
  dropout: 0.0
  mirror: false
optim:
  name: muon
  lr: 0.01
  momentum: 0.9
  beta1: 0.9
  beta2: 0.999
  weight_decay: 0.01
  pretrained_lr_scale: 0.1
  clip: null
  accumulate: 1
  groups: null
schedule:
  name: linear
  warmup: 0.05
  final: 0.0
augment:
  flip: false
  shift: 0.06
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
task:
  name: classifier
  monitor: auto
  label_smoothing: 0.05
  min_recall: null
  min_precision: null
  module:
    _target_: forked/module.py:ClassifierFork
teacher:
  path: null
  weight: null
  temperature: 4.0
