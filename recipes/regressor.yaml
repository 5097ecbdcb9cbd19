# ladle train recipe=regressor data.path=TABLE data.label=COLUMN
# Its code is src/ladle/tasks/regressor/module.py.
about:
  summary: One number or several from your own images, sounds, texts or vectors, each with a 90% interval.

defaults:
  - override /task: regressor
  - override /net: auto

# The files of conf/candidate that net=auto selects among, in order of preference. Values here override theirs.
candidates:
  supervised/dinov2: {}
  supervised/timm: {optim: {lr: 0.002}}
  supervised/wide_conv: {}
  supervised/small_conv: {}
  supervised/resnet_112: {}
  supervised/dinov2_112: {}
  supervised/sounds: {}
  supervised/whisper: {}
  supervised/multilingual: {}
  supervised/minilm: {}
  supervised/text_conv: {}
  supervised/text_rnn: {}
  supervised/tabm: {}
  supervised/small_tabm: {trainer: {min_steps: 250}}
  supervised/mlp: {}
  supervised/joint: {}
  supervised/joint_multilingual: {}
  supervised/onnx: {}
