# format: 3
recipe: classifier
seed: 0
run:
  dir: trees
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
  path: table.csv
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
  balance: auto
  classes: null
  folds: null
net:
  name: trees
  rounds: auto
  rate: 0.05
  leaves: 48
  leaf_items: 10
  column_share: 0.7
  random_splits: false
  bags: 1
optim:
  name: none
schedule:
  name: cosine
  warmup: 0.05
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
  max_epochs: 10
  max_steps: null
  min_steps: 0
  val_every: 1 epoch
  accelerator: auto
  devices: 1
  precision: auto
  compile: false
  sized_for: 0
callbacks:
  scalars:
    every: 50 steps
  histograms:
    every: 500 steps
    bins: 64
    keys: []
  gradient_norms:
    every: 200 steps
    dead: 1.0e-09
    exploding: 1000.0
    print: false
  tiles:
    every: 0.5 minutes
    keys: []
  curves:
    every: 0.5 minutes
  progress:
    every: 0.25 minutes
  early_stopping:
    patience: null
  checkpoint:
    every: auto
    keep: 2
logger: {}
task:
  name: classifier
  monitor: auto
  label_smoothing: 0.0
  min_recall: null
  min_precision: null
teacher:
  path: null
  weight: null
  temperature: 4.0
