tensorboard: {}
