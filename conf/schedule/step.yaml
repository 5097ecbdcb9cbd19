name: step
warmup: 0.05  # A share of the run.
drops: 2  # Evenly spaced over the run.
factor: 0.1
