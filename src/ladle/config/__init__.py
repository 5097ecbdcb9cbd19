"""From a recipe and overrides to a config, and what may change in it on a resume."""
