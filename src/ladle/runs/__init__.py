"""From a config to a run folder: checkpoints, ranks, resuming and sweeps."""
