name: triplet
margin: 0.2
mining: semi_hard  # Or batch_hard.
