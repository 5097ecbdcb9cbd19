# @package _global_
# The frozen encoder of Whisper.
defaults:
  - solved
  - override /net: hub

net: {name: openai/whisper-base}

candidate:
  suits: [sounds]
