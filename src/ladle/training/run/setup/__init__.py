"""From a config to a job: its data, its module, its first weights and its callbacks."""
