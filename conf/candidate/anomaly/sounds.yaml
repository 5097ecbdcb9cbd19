# @package _global_
# A frozen backbone of timm's, on spectrograms.
defaults:
  - override /net: timm

net: {frozen: true}

candidate:
  suits: [sounds]
