name: small_conv
width: 16  # Of the first stage. Each stage halves the map and doubles the width.
depth: 2  # Convs in a stage.
stem: 1  # Convs in the first stage.
dropout: 0.0
mirror: false  # Outside training, average over each image and its mirror image.
