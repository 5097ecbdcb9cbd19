"""From a recipe to a run folder: composing the config, starting ranks, checkpoints and resuming."""
