# @package _global_
task:
  name: regressor
  monitor: auto  # Picks the best checkpoint. auto is r2, which for one target agrees with rmse.
