# @package _global_
task:
  name: regressor
  monitor: auto  # Picks the best checkpoint. auto is r2, which for one target agrees with rmse.
data:
  folds: null  # Cross-validate in this many folds, or in those that a column or a pattern gives, as for data.group.
