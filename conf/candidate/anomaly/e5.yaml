# @package _global_
# A frozen e5-small-v2.
defaults:
  - minilm

net: {name: intfloat/e5-small-v2}
