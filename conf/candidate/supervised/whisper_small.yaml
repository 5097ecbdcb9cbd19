# @package _global_
# A larger Whisper, if there is time for it.
defaults:
  - whisper

net: {name: openai/whisper-small}

candidate:
  at_least: {budget: 600}
  by_name: false
