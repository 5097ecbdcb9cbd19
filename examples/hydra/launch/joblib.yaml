# @package _global_
# pip install ".[joblib]"
# ladle train -m --config-dir examples/hydra launch=joblib recipe=classifier/digits seed=0,1,2,3
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher: {n_jobs: 2}
