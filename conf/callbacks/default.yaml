# `every` is N steps or N epochs, and may be N minutes except for scalars. null turns a watcher off.
scalars:
  every: 50 steps
histograms:
  every: 500 steps
  bins: 64
  keys: []  # Also these, of what a step returns.
gradient_norms:
  every: 200 steps
  dead: 1.0e-09
  exploding: 1000.0
  print: false
tiles:
  every: 0.5 minutes
  keys: []  # Also these images, of what a step returns.
curves:
  every: 0.5 minutes
progress:
  every: 0.25 minutes  # For the plain lines that stand in for the bar where there is no terminal.
early_stopping:
  patience: null  # Stop after this many validations without a gain.
checkpoint:
  every: auto  # About once a minute. With keep: all, each epoch.
  keep: 2  # How many step-numbered checkpoints to keep, or all.
