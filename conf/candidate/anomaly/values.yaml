# @package _global_
# The standardised values themselves are the features.
defaults:
  - override /net: mlp

net: {depth: 0, neighbours: 2}
data: {batch_size: 256}

candidate:
  suits: [vectors]
