# @package _global_
defaults:
  - /objective: hinge

task:
  name: translation
  monitor: auto  # Picks the best checkpoint. auto is kid.
  critic_lr_scale: 1.0  # The critic's learning rate, as a multiple of optim.lr.
  ema: 0.995  # The decay of the translators' moving average.
  cycle: 10.0  # The weight of the error after the way there and back. More keeps more of the input.
  judge: null  # An encoder of images, from the hub or a folder, in whose features `kid` is measured.
net:
  critic: null  # A conv net of timm's, on whose frozen, pretrained features the critic works. Without one, on pixels.
  critic_width: 64
