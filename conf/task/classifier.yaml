# @package _global_
task:
  name: classifier
  monitor: auto  # Picks the best checkpoint. auto is accuracy, or balanced_accuracy past 5:1 imbalance.
  label_smoothing: 0.0
data:
  balance: auto  # none, sampling or weights. auto is sampling past 5:1 imbalance.
