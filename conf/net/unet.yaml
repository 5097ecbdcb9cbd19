# For dense targets.
name: unet
width: 16  # At the finest scale. It doubles each time the map is halved.
