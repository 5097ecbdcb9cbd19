# @package _global_
task:
  name: classifier
  monitor: auto  # Picks the best checkpoint. auto is accuracy, or map for tags. Past 5:1 imbalance it is average_precision for two classes, and balanced_accuracy for more.
  label_smoothing: 0.0
  min_recall: null  # For two classes: set the threshold so as to find this share of the rarer one, or of "yes".
  min_precision: null  # Or so that this share of those found are right.
data:
  balance: auto  # none, sampling or weights. auto is sampling past 5:1 imbalance, except for two classes, which get a threshold.
  classes: null  # The names of the classes, such as [daisy,rose], for photos with no labels or only a few.
  folds: null  # Cross-validate in this many folds, or in those that a column or a pattern gives, as for data.group.

teacher:
  path: null  # A trained classifier to distil.
  weight: null  # Its share of the loss. By default half.
  temperature: 4.0
