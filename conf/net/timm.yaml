name: resnet18.a1_in1k  # Any timm model.
pretrained: true
frozen: false  # Train only the head, on features that are computed once.
mirror: false
