"""The code that the runs `own_net`, `own_halves` and `lightning` name."""

import pytorch_lightning as pl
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


class Module(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Linear(3, 1)

    def training_step(self, batch):
        self.log("loss", loss := (self.net(batch) - batch.sum(dim=1, keepdim=True)).square().mean())
        return loss

    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.arange(48.0).view(16, 3).sin(), batch_size=2, shuffle=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)
