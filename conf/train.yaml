# Later entries win: the groups, then the task, then the recipe, and last the command line.
defaults:
  - _self_
  - data: files
  - net: small_conv
  - optim: adamw
  - schedule: cosine
  - augment: none
  - trainer: auto
  - callbacks: default
  - logger: local
  - task: classifier
  - recipe: ladle_recipe  # Whichever recipe was asked for is registered under this name.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  job: {name: ladle}
  output_subdir: null  # A run has its own config.yaml.
  run: {dir: .}  # Anything but . stands for run.dir.
  sweep: {dir: .}

seed: 0
run:
  dir: null  # By default runs/<recipe>/<time>.
  resume: never  # auto: if run.dir holds this run, carry on with it.
  budget: null  # The most time that the whole command may take, such as 10minutes. More of it lets net=auto try more.
init:
  path: null  # A run, a model, or a .safetensors, .pt or .npz file to start from.
  blocks: null  # Only these, by pattern.

# The user names what is in these. See docs/extending.md and docs/composing.md.
losses: {}
metrics: {}
ramps: {}
members: {}
