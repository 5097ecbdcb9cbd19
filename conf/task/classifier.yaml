# @package _global_
task:
  name: classifier
  monitor: auto  # Picks the best checkpoint. auto is accuracy, balanced_accuracy past 5:1 imbalance, or map for tags.
  label_smoothing: 0.0
data:
  balance: auto  # none, sampling or weights. auto is sampling past 5:1 imbalance.
  folds: null  # Cross-validate in this many folds, or in those that a column or a pattern gives, as for data.group.

teacher:
  path: null  # A trained classifier to distil.
  weight: null  # Its share of the loss. By default half.
  temperature: 4.0
