name: mlp
width: 256
depth: 2  # Hidden layers.
dropout: 0.0
