# ladle train recipe=regressor data.path=TABLE data.label=COLUMN
# Its code is src/ladle/tasks/regressor/module.py.
about:
  summary: One number or several from your own images, sounds, texts or vectors, each with a 90% interval.

defaults:
  - override /task: regressor
  - override /net: auto

# The files of conf/candidate that net=auto selects among. Values here override theirs.
# An override of how a net is built or trained goes to the first that suits the data.
candidates:
  supervised/dinov2: {}
  supervised/timm: {candidate: {by_descent: {optim: {lr: 0.002}}}}
  supervised/dinov2_224: {}
  supervised/dinov2_base: {}
  supervised/wide_conv: {}
  supervised/small_conv: {}
  supervised/resnet_112: {}
  supervised/dinov2_112: {}
  supervised/sounds: {}
  supervised/whisper: {}
  supervised/whisper_small: {}
  supervised/multilingual: {}
  supervised/minilm: {}
  supervised/e5: {}
  supervised/mpnet: {}
  supervised/text_conv: {}
  supervised/text_rnn: {}
  supervised/tabm: {}
  supervised/small_tabm: {trainer: {min_steps: 250}}
  supervised/mlp: {}
  supervised/rocket: {}
  supervised/trees: {}
  supervised/shallow_trees: {}
  supervised/deep_trees: {}
  supervised/random_trees: {}
  supervised/linear: {}
  supervised/joint: {}
  supervised/joint_multilingual: {}
  supervised/onnx: {}
  supervised/baseline: {}
