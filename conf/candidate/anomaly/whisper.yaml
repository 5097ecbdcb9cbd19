# @package _global_
# The frozen encoder of Whisper, on the start of each sound.
defaults:
  - override /net: hub

net: {name: openai/whisper-base}

candidate:
  suits: [sounds]
