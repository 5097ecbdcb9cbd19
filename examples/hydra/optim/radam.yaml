_target_: torch.optim.RAdam
lr: 0.01
