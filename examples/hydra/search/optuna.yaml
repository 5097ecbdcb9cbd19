# @package _global_
# pip install ".[optuna]"
# ladle train --config-dir examples/hydra recipe=classifier/digits search=optuna
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 12
    n_jobs: 2
    sampler: {seed: 0}
    params:
      optim.lr: tag(log, interval(0.001, 0.03))
      data.batch_size: choice(32, 64)
