# ladle train recipe=classifier data.path=FOLDER
# Its code is src/ladle/tasks/classifier/module.py.
about:
  summary: Your own images, sounds, texts or vectors, with a class or tags. Picks the net to suit them.
  data: TensorFlow's flower photos, shrunk to 176 px
  source: flowers
  test: {accuracy: 0.96}
  margin: 0.015
  seeds: 1
  seconds: 108
  hardware: 2 cores of an Intel Xeon

defaults:
  - override /task: classifier
  - override /net: auto

task:
  label_smoothing: 0.05

# The files of conf/candidate that net=auto selects among, in order of preference. Values here override theirs.
candidates:
  supervised/dinov2: &unsmoothed {task: {label_smoothing: 0.0}}
  supervised/timm: {}
  supervised/wide_conv: {}
  supervised/small_conv: {}
  supervised/resnet_112: *unsmoothed
  supervised/dinov2_112: *unsmoothed
  supervised/sounds: {}
  supervised/whisper: *unsmoothed
  supervised/multilingual: *unsmoothed
  supervised/minilm: *unsmoothed
  supervised/text_conv: {}
  supervised/text_rnn: {}
  supervised/tabm: {}
  supervised/small_tabm: {}
  supervised/mlp: {}
  supervised/joint: *unsmoothed
  supervised/joint_multilingual: *unsmoothed
  supervised/onnx: *unsmoothed
