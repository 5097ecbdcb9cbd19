# For a GAN of photos: its critic works on a pretrained net's features.
name: projected
width: 16  # Of the generator, at the finest scale. It doubles each time the map is halved.
critic: resnet18.a1_in1k  # A conv net of timm's, whose first stages are used, frozen. With null, the pixels are.
critic_width: 64
