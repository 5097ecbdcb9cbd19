"""Fashion-MNIST as Lightning projects usually have it: per-item transforms, and metrics logged on each step.

    python usual_lightning.py FOLDER mlp|conv WORKERS

The MLP trains one epoch. The conv net trains until it gets 92% of the test images right, or for 15 epochs.
"""

import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, random_split
from torchmetrics import Accuracy, MeanMetric
from torchvision import datasets, transforms

NETS = {
    "mlp": lambda: [nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)],
    "conv": lambda: [
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.25), nn.Linear(64 * 49, 128), nn.ReLU(), nn.Linear(128, 10)),
    ],
}


class Classifier(pl.LightningModule):
    def __init__(self, layers):
        super().__init__()
        self.net, self.loss = nn.Sequential(*layers), MeanMetric()
        self.train_accuracy, self.val_accuracy = (Accuracy("multiclass", num_classes=10) for _ in range(2))

    def training_step(self, batch):
        loss = F.cross_entropy(logits := self.net(batch[0]), batch[1])
        self.loss(loss)
        self.train_accuracy(logits, batch[1])
        self.log_dict({"loss": self.loss, "train_accuracy": self.train_accuracy}, on_epoch=True, prog_bar=True)
        return loss

    def validation_step(self, batch):
        self.val_accuracy(self.net(batch[0]), batch[1])
        self.log("accuracy", self.val_accuracy)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def main(source, net, workers, root):
    (raw := Path(root, "FashionMNIST", "raw")).mkdir(parents=True)
    for file in Path(source).glob("*-ubyte.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.286, 0.353)])
    train, held_out = (datasets.FashionMNIST(root, part, transform) for part in (True, False))
    if net == "mlp":
        train, held_out = random_split(train, [57_000, 3_000])
    options = {"batch_size": 128, "num_workers": int(workers), "persistent_workers": int(workers) > 0}
    stop = pl.callbacks.EarlyStopping("accuracy", mode="max", patience=15, stopping_threshold=0.92)
    trainer = pl.Trainer(max_epochs=1 if net == "mlp" else 15, callbacks=[stop], default_root_dir=root)
    start = time.monotonic()
    trainer.fit(Classifier(NETS[net]()), DataLoader(train, shuffle=True, **options), DataLoader(held_out, **options))
    found = {"train_seconds": time.monotonic() - start, "accuracy": trainer.callback_metrics["accuracy"].item()}
    print("\n" + json.dumps(found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:], folder)
