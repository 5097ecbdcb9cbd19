name: resnet18.a1_in1k  # Any timm model.
pretrained: true
frozen: false  # Train only the head, on features that are computed once.
two_stages: false  # The features also hold the mean of the stage before the last.
mirror: false
