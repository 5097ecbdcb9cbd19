# @package _global_
defaults:
  - /objective: non_saturating

task:
  name: gan
  monitor: auto  # Picks the best checkpoint. auto is kid if there is a judge, or else frechet.
  critic_lr_scale: 1.0  # The discriminator's learning rate, as a multiple of optim.lr.
  ema: 0.995  # The decay of the generator's moving average.
  variety: 0.0  # The weight of a loss for samples that differ less from each other than real items do.
  fid: false  # Also give the Inception FID. Needs the extra `fid`.
  judge: null  # An encoder of images, from the hub or a folder, in whose features `kid` is measured.
net:
  code_size: 64
  conditional: true  # Use the labels, if the data has any.
