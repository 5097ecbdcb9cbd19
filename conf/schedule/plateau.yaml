name: plateau
warmup: 0.05  # A share of the run.
patience: 2  # Validations without a gain before each cut.
factor: 0.3
