# @package _global_
# MiniRocket, wherever neighbouring values belong together.
defaults:
  - solved
  - override /net: rocket

candidate:
  suits: [vectors, series]
  at_least: {steps: 12, smoothness: 0.3}
  at_most: {items: 100000}  # An item's features take 40 kB.
  trial_items: [2400, 9600]
