# @package _global_
defaults:
  - /objective: non_saturating

task:
  name: gan
  monitor: auto  # Picks the best checkpoint. auto is frechet.
  critic_lr_scale: 1.0  # The discriminator's learning rate, as a multiple of optim.lr.
  ema: 0.995  # The decay of the generator's moving average.
  fid: false  # Also give the Inception FID. Needs the extra `fid`.
net:
  code_size: 64
  conditional: true  # Use the labels, if the data has any.
