wandb:
  project: ladle
  entity: null
  name: null  # By default, after the run folder.
  group: null  # By default, the jobs of a sweep share one.
  tags: []  # Beside the task and the recipe.
  log_model: false  # Upload the model folder as an artifact.
  items: false  # Also send your own pictures, texts, rows and file names, and reconstructions of them.
