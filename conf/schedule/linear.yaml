name: linear
warmup: 0.05  # A share of the run.
final: 0.0  # The share of lr that is left at the end.
