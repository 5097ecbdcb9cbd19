defaults: [wandb, tensorboard]
