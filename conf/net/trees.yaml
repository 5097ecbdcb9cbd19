# Gradient-boosted trees, grown by LightGBM, for a classifier or a regressor. They take no optim.
name: trees
rounds: auto  # auto stops where the loss on held-out items is least.
rate: 0.05
leaves: 48  # The most that a tree has.
leaf_items: 10  # The fewest training items in a leaf.
column_share: 0.7  # The share of the columns that each tree may use.
random_splits: false  # Try one random threshold for each column, as extremely randomised trees do.
bags: 1  # Average this many forests, each grown on its own draws of the rows.
