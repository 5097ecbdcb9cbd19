# @package _global_
# The user's own LightningModule. Further keys of `model` and `data` are the arguments of their targets.
task:
  name: lightning
  monitor: auto  # The logged score that picks the best checkpoint. auto is the validation loss.
  mode: auto  # min or max. auto goes by the score's name.
model:
  _target_: null
trainer:
  precision: 32
