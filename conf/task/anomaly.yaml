# @package _global_
defaults:
  - override /optim: none

task:
  name: anomaly
  false_alarm_rate: 0.05  # The share of good items that may be called unusual. It sets the threshold.
  memory_size: 10000  # The most features that are remembered. Scoring takes longer with more.
net:
  neighbours: 1  # A patch's score is its mean distance to this many of them.
  patches: true  # false compares whole items, or tiles, and so gives no heat maps.
data:
  good: null  # The label of good items, or a list, if it is not a usual one such as good, ok, normal or 0.
  reduction: 3.0  # An image is cut into tiles of data.size, each of which is reduced at most this many times.
