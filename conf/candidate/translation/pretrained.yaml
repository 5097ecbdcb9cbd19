# @package _global_
# A U-Net, with a critic on a pretrained net's features, and a pretrained judge.
defaults:
  - from_scratch

net: {critic: resnet18.a1_in1k}
task: {judge: facebook/dinov2-small}

candidate:
  at_most: {channels: 3}
  fallback: translation/from_scratch  # It takes over where the pretrained models cannot be fetched.
