"""Compose a config from a recipe and overrides, and check what a resume may change in it."""
