"""Scores, their intervals, and the baselines' parts."""
