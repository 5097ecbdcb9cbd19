# @package _global_
# The baseline's features: those of a whole window of the spectrogram.
defaults:
  - sounds

net: {patches: false}

candidate:
  by_name: false
