"""The code that the runs `own_net` and `own_halves` name."""

import torch
from torch import nn


class Net(nn.Linear):
    def __init__(self, shape):
        super().__init__(shape[0], 5)


class ScaledLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, output, target):
        return nn.functional.cross_entropy(self.scale * output, target)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(3, 3)
        self.decoder = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 3))
        self.decoder[1].weight = self.encoder.weight
