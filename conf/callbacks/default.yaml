scalars:
  every: 50 steps
early_stopping:
  patience: null  # Stop after this many validations without a gain.
checkpoint:
  every: 1 epoch  # N steps, epochs or minutes.
  keep: 2  # How many step-numbered checkpoints to keep, or all.
