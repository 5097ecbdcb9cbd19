# @package _global_
defaults:
  - /loss: cosface

task:
  name: metric
  monitor: auto  # Picks the best checkpoint. auto is roc_auc.
net:
  embedding_size: 128  # auto keeps the encoder's size, and a projection only if it wins on validation data.
data:
  pairs: null  # A file of test pairs. By default they are drawn from the held-out identities.
  per_identity: null  # Items of each identity in a batch. By default 4 for pair losses, and otherwise a plain shuffle.
