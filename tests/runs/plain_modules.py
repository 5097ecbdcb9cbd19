"""LightningModules as people write them, which know nothing of Ladle. `PACKAGE` says whose classes they extend."""

import importlib
import os
import random
import signal

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, random_split
from torchmetrics import Accuracy

L = importlib.import_module(os.environ.get("PACKAGE", "pytorch_lightning"))


class Blobs(Dataset):
    """Each reading adds noise from all three global generators."""

    def __init__(self, count, noise):
        self.noise, self.labels = noise, torch.arange(count) % 3
        self.points = 2 * F.one_hot(self.labels, 4) + torch.randn(count, 4, generator=torch.Generator().manual_seed(0))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, at):
        return self.points[at] + self.noise * (torch.randn(4) + np.random.rand() + random.random()), self.labels[at]


class Stream(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return (self.items[at] for at in torch.randperm(len(self.items)))


class Counting:
    """A loader with a state of its own, which refuses to go over its batches again."""

    def __init__(self, items):
        self.items, self.at = items, 0

    def __iter__(self):
        while True:
            self.at += 1
            yield torch.utils.data.default_collate([self.items[(self.at * 7 + one) % 40] for one in range(8)])

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = state["at"]


class Data(L.LightningDataModule):
    def __init__(self, loader="shuffled", name="blobs", **arguments):
        super().__init__()
        self.loader, self.arguments = loader, arguments

    def setup(self, stage):
        self.train, self.val, self.test = random_split(Blobs(90, 0.1), [40, 25, 25])
        torch.save(self.test.indices, f"test_rows_in_{stage}.pt")

    def train_dataloader(self):
        if self.loader == "counting":
            return Counting(self.train)
        if self.loader == "stream":
            return DataLoader(Stream(self.train), batch_size=8)
        generator = torch.Generator().manual_seed(3) if self.loader == "own_generator" else None
        return DataLoader(self.train, batch_size=8, shuffle=True, generator=generator, **self.arguments)

    def val_dataloader(self):
        return DataLoader(self.val, batch_size=8)

    def test_dataloader(self):
        return DataLoader(self.test, batch_size=8)


class Stoppable(L.LightningModule):
    def on_train_batch_end(self, *_):
        """Get a signal after the batch whose number the file `stop` has."""
        done = self.trainer.fit_loop.epoch_loop.total_batch_idx + 1
        if self.global_rank == 0 and os.path.exists(f"stop_{done}"):  # noqa: PTH110
            os.remove(f"stop_{done}")  # noqa: PTH107
            signal.raise_signal(signal.SIGTERM)


class Classifier(Stoppable):
    def __init__(self, lr=0.05, optimizer=torch.optim.Adam, activation=None):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(
            nn.Linear(4, 8), nn.BatchNorm1d(8), activation or nn.ReLU(), nn.Dropout(), nn.Linear(8, 3)
        )
        self.accuracy = Accuracy("multiclass", num_classes=3)
        self.register_buffer("epochs", torch.zeros(()))

    def on_train_epoch_start(self):
        self.epochs += 1

    def training_step(self, batch):
        loss = F.cross_entropy(logits := self.net(batch[0]), batch[1]) * (1 + 1 / self.epochs)
        self.accuracy(logits, batch[1])
        self.log("train_loss", loss, on_epoch=True)
        self.log("train_acc", self.accuracy, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", F.cross_entropy(self.net(batch[0]), batch[1]), sync_dist=True)
        self.log("val_acc", (self.net(batch[0]).argmax(1) == batch[1]).float().mean(), sync_dist=True)
        self.log("distance", abs(self.epochs - 2))

    def test_step(self, batch):
        self.accuracy(self.net(batch[0]), batch[1])
        self.log_dict({"test_acc": self.accuracy, "test_epochs": self.epochs})
        self.log("test_items", float(len(batch[1])), reduce_fx="sum")

    def configure_optimizers(self):
        optimizer = self.hparams.optimizer(self.parameters(), lr=self.hparams.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.2)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": plateau, "monitor": "train_loss_epoch"}}


class Gan(Stoppable):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.critic = nn.Linear(2, 4), nn.Linear(4, 1)

    def training_step(self, batch):
        fakes = self.generator(torch.randn(len(batch[0]), 2))
        losses = (
            lambda: F.softplus(-self.critic(fakes)).mean(),
            lambda: F.softplus(self.critic(fakes.detach())).mean() + F.softplus(-self.critic(batch[0])).mean(),
        )
        for name, optimizer, loss_of in zip(("g_loss", "d_loss"), self.optimizers(), losses, strict=True):
            optimizer.zero_grad()
            self.manual_backward(loss := loss_of())
            optimizer.step()
            self.log(name, loss)

    def on_train_epoch_end(self):
        self.logger.experiment.add_image("samples", self.generator.weight[None].sigmoid(), self.current_epoch)

    def configure_optimizers(self):
        return [torch.optim.Adam(part.parameters(), 0.01) for part in (self.generator, self.critic)]
