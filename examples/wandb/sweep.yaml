# wandb sweep examples/wandb/sweep.yaml, then the `wandb agent` command that it prints.
project: ladle
method: bayes
metric: {name: val/accuracy, goal: maximize}
parameters:
  optim.lr: {distribution: log_uniform_values, min: 0.001, max: 0.03}
  net.width: {values: [16, 32]}
command: [ladle, train, recipe=classifier/digits, logger=wandb, "${args}"]
