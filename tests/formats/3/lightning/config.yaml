# format: 3
recipe: lightning
seed: 0
run:
  dir: lightning
  resume: never
  budget: null
task:
  name: lightning
  monitor: auto
  mode: auto
model:
  _target_: own.Module
data:
  _target_: null
trainer:
  max_epochs: null
  max_steps: 20
  accelerator: auto
  devices: 1
  precision: 32
callbacks:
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
