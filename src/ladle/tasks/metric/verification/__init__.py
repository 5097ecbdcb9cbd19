"""Are these two the same? Pairs, their scores, and the thresholds."""
