# ladle train recipe=anomaly data.path=FOLDER
# Its code is src/ladle/tasks/anomaly/learner.py.
about:
  summary: Finds defects in your own images, sounds, texts or tables, from good items alone.
  data: magnetic tiles
  source: tiles
  test: {roc_auc: 0.968}
  margin: 0.015
  seeds: 1
  seconds: 292
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: anomaly
  - override /net: auto

data:
  batch_size: 16
  val_fraction: 0.15

# net=auto takes the first of these files of conf/candidate that suits the data.
candidates:
  anomaly/dinov2: {}
  anomaly/dinov2_112: {}
  anomaly/timm: {}
  anomaly/sounds: {}
  anomaly/multilingual: {}
  anomaly/minilm: {}
  anomaly/values: {}
