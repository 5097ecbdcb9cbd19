# For autoencoders and GANs.
name: conv
width: 16  # At the finest scale. It doubles each time the map is halved.
depth: 0  # Further convs at each scale but the finest.
hidden: 128  # The dense layer at the narrow end.
