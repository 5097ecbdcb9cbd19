name: constant
warmup: 0.05  # A share of the run.
