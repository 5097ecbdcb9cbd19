"""Scores for masks and target images, and the linear filter that a net has to beat on them."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.data.spec import Spec
from ladle.data.store.decoding import chunk_size
from ladle.inference.model import Scores

KERNEL = 7
FILTER_ITEMS = 500
FILTER_PIXELS = 400  # Of each.


def measures(outputs: Tensor, wanted: Tensor, target: Spec) -> dict[str, Tensor]:
    """For each item: its mean squared error, and of a mask each class's intersection and union."""
    found = {"mse": (outputs - wanted).square().flatten(1).mean(dim=1)}
    if not target.continuous:
        chosen, true = F.one_hot(outputs.argmax(dim=1), wanted.shape[1]).bool(), wanted.permute(0, 2, 3, 1).bool()
        found |= {"intersection": (chosen & true).sum(dim=(1, 2)), "union": (chosen | true).sum(dim=(1, 2))}
    return found


def dense_scores(found: dict[str, Tensor], chosen: Array | slice = slice(None)) -> Scores:
    """`iou` is the mean over the classes that occur."""
    scores = {"mse": found["mse"][chosen].double().mean().item()}
    if "union" in found:
        scores["iou"] = (found["intersection"][chosen].sum(dim=0) / found["union"][chosen].sum(dim=0)).nanmean().item()
    return scores


def measured(function: Callable[[Tensor], Tensor], data: Dataset, rows: Array) -> dict[str, Tensor]:
    assert data.spec.target is not None
    chunks = np.array_split(rows, -(-len(rows) // chunk_size(data.spec)))
    parts = [measures(function(data.inputs(chunk)), data.wanted(chunk), data.spec.target) for chunk in chunks]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def linear_filter(data: Dataset) -> Callable[[Tensor], Tensor]:
    """The one convolution that fits the training pairs best, by least squares."""

    def padded(batch: Tensor) -> Tensor:
        return F.pad(batch, [KERNEL // 2] * 4, mode="replicate")

    random, patches, wanted = np.random.default_rng(0), [], []
    for row in data.sample("train", FILTER_ITEMS)[:, None]:
        pixels = random.integers(data.spec.shape[1] * data.spec.shape[2], size=FILTER_PIXELS)
        patches.append(F.unfold(padded(data.inputs(row)), KERNEL)[0, :, pixels].T)
        wanted.append(data.wanted(row)[0].flatten(1)[:, pixels].T)
    x, y = F.pad(torch.cat(patches), (0, 1), value=1).double(), torch.cat(wanted).double()
    solution = torch.linalg.solve(x.T @ x + 1e-3 * torch.eye(x.shape[1]), x.T @ y).float()
    weight = solution[:-1].T.reshape(y.shape[1], -1, KERNEL, KERNEL)
    return lambda batch: F.conv2d(padded(batch), weight, solution[-1]).clamp(0, 1)
