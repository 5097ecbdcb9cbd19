# ladle train recipe=classifier data.path=FOLDER
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Your own images, sounds, texts or vectors, with a class or tags. Picks the net to suit them.
  data: TensorFlow's flower photos, shrunk to 176 px
  source: flowers
  test: {accuracy: 0.963}
  margin: 0.015
  seeds: 1
  seconds: 110
  hardware: 2 cores of an AMD EPYC

defaults:
  - override /task: classifier
  - override /net: auto

task:
  label_smoothing: 0.05

# The files of conf/candidate that net=auto selects among. Values here override theirs.
# An override of how a net is built or trained goes to the first that suits the data.
candidates:
  supervised/dinov2: &unsmoothed {task: {label_smoothing: 0.0}}
  supervised/timm: *unsmoothed
  supervised/dinov2_224: *unsmoothed
  supervised/dinov2_base: *unsmoothed
  supervised/wide_conv: {}
  supervised/small_conv: {}
  supervised/resnet_112: *unsmoothed
  supervised/dinov2_112: *unsmoothed
  supervised/sounds: {}
  supervised/whisper: *unsmoothed
  supervised/whisper_small: *unsmoothed
  supervised/multilingual: *unsmoothed
  supervised/minilm: *unsmoothed
  supervised/e5: *unsmoothed
  supervised/mpnet: *unsmoothed
  supervised/text_conv: {}
  supervised/text_rnn: {}
  supervised/tabm: {}
  supervised/small_tabm: {}
  supervised/mlp: {}
  supervised/rocket: {task: {label_smoothing: 0.1}}  # Its many features can fit any labels.
  supervised/trees: *unsmoothed
  supervised/shallow_trees: *unsmoothed
  supervised/deep_trees: *unsmoothed
  supervised/random_trees: *unsmoothed
  supervised/linear: *unsmoothed
  supervised/joint: *unsmoothed
  supervised/joint_multilingual: *unsmoothed
  supervised/siglip: *unsmoothed
  supervised/onnx: *unsmoothed
  supervised/baseline: {}
