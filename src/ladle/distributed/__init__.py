"""The ranks of a run, and the signals that stop them."""
