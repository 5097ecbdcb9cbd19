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

# net=auto selects among these files of conf/candidate if there are defects to go by, and else takes the first that suits.
candidates:
  anomaly/dinov2: {}
  anomaly/dinov2_112: {}
  anomaly/timm: {}
  anomaly/whole_images: {}
  anomaly/sounds: {}
  anomaly/whole_sounds: {}
  anomaly/whisper: {}
  anomaly/multilingual: {}
  anomaly/minilm: {}
  anomaly/e5: {}
  anomaly/values: {}
