# @package _global_
# The frozen encoder of Whisper, on each window of a sound.
defaults:
  - override /net: hub

net: {name: openai/whisper-base}

candidate:
  suits: [sounds]
