# ladle train recipe=metric data.path=FOLDER
# Its code is src/ladle/tasks/metric/module.py.
about:
  summary: Your own folder for each person, product or animal. Picks the net to suit it.

defaults:
  - override /task: metric
  - override /net: auto

data: {val_fraction: 0.15, test_fraction: 0.2}

# The files of conf/candidate that net=auto selects among, in order of preference. Values here override theirs.
# None mirrors: an animal's two flanks differ.
candidates:
  metric/dinov2: {}
  metric/timm: {}
  metric/small_conv: {}
  metric/sounds: {}
  metric/whisper: {}
  metric/multilingual: {}
  metric/minilm: {}
  metric/text_conv: {}
  metric/mlp: {}
  metric/onnx: {}
