"""The linear filter that a net has to beat on masks and target images."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.tensors import Dataset

KERNEL = 7
FILTER_ITEMS = 500
FILTER_PIXELS = 400  # Of each.


def linear_filter(data: Dataset) -> Callable[[Tensor], Tensor]:
    """The one convolution that fits the training pairs best, by least squares."""

    def padded(batch: Tensor) -> Tensor:
        return F.pad(batch, [KERNEL // 2] * 4, mode="replicate")

    random, patches, wanted = np.random.default_rng(0), [], []
    for row in data.sample("train", FILTER_ITEMS)[:, None]:
        pixels = random.integers(data.spec.shape[1] * data.spec.shape[2], size=FILTER_PIXELS)
        patches.append(F.unfold(padded(data.inputs(row)), KERNEL)[0, :, pixels].T)
        wanted.append(data.truth(row)[0].flatten(1)[:, pixels].T)
    x, y = F.pad(torch.cat(patches), (0, 1), value=1).double(), torch.cat(wanted).double()
    solution = torch.linalg.solve(x.T @ x + 1e-3 * torch.eye(x.shape[1]), x.T @ y).float()
    weight = solution[:-1].T.reshape(y.shape[1], -1, KERNEL, KERNEL)
    return lambda batch: F.conv2d(padded(batch), weight, solution[-1]).clamp(0, 1)
