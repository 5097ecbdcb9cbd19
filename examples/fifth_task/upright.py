"""A task from outside Ladle: learn an embedding of square images, with no labels, by telling which way is up."""

import torch
import torch.nn.functional as F
from torch import nn

import ladle


def turned(images):
    """Each image in all four turns, one after another, and which turn each is."""
    turns = torch.stack([images.rot90(turn, (2, 3)) for turn in range(4)], dim=1)
    return turns.flatten(0, 1), torch.arange(4, device=images.device).repeat(len(images))


class Net(nn.Module):
    def __init__(self, spec, section):
        super().__init__()
        self.section = section  # The model folder keeps this, to build the net again.
        width = section["width"]
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(torch.Size(spec.shape).numel(), width), nn.ReLU())
        self.head = nn.Linear(width, 4)

    def embed(self, images):
        return self.encoder(images)

    def forward(self, images):
        return self.head(self.encoder(images))

    def hits(self, images):
        """For each image, the share of its turns that the net gets right."""
        inputs, turns = turned(images)
        return (self(inputs).argmax(dim=1) == turns).view(-1, 4).float().mean(dim=1)


class UprightData(ladle.TaskDataModule):
    """The base class reads, decodes and splits."""


class UprightModule(ladle.TaskModule):
    monitors = {"accuracy": 1}

    def __init__(self, spec, net=None, optim=None, schedule=None, augment=None, seed=0, *, monitor: str = "auto"):
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = Net(self.spec, net)

    def training_step(self, batch, batch_idx):
        return self.update(self.losses, batch)

    def losses(self, batch):
        inputs, turns = turned(self.augmented(batch["input"]))
        return {"loss": F.cross_entropy(self.net(inputs), turns)}

    def outputs(self, batch):
        return {"hits": self.net.hits(batch["input"])}

    def scores(self, outputs):
        return {"accuracy": outputs["hits"].mean().item()}


class UprightModel(ladle.Model):
    build_net = Net

    def scores(self, data, split):
        return {"accuracy": self.on_rows(self.net.hits, data, data.rows(split)).mean().item()}


def conclude(model, module, run):
    data = module.data.dataset
    hits = model.on_rows(model.net.hits, data, data.rows("test"))
    accuracy, half = hits.mean().item(), 1.96 * hits.std().item() / len(hits) ** 0.5
    interval = {"score": "accuracy", "low": accuracy - half, "high": min(1.0, accuracy + half)}
    return {"test": {"accuracy": accuracy}, "interval": interval, "baseline": {"name": "chance", "accuracy": 1 / 4}}, []


def summary(results):
    return ladle.Summary(
        columns={"model": results["test"], "chance": results["baseline"]},
        rows={"accuracy": ".1%"},
        notes=[],
        headline=("accuracy", 1),
        commands=[("embed", "INPUT", "-o", "embeddings.npz")],
    )
