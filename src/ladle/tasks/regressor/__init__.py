"""Predict one number for each item, or several, each with an interval."""
