# @package _global_
# ladle train --config-dir examples/hydra experiment=wide
defaults:
  - override /optim: radam

recipe: classifier/digits
net: {width: 48}
