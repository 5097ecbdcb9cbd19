name: tabm
width: 256
depth: 2  # Hidden layers.
dropout: 0.1
members: 8  # Of its ensemble.
number_size: 16  # The length of each number's embedding.
