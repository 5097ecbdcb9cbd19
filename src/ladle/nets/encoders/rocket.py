"""MiniRocket (Dempster et al., 2021): a series is described by how often fixed convolutions of it pass thresholds."""

import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Codec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError
from ladle.nets.encoders.features import Features
from ladle.settings import Count

LENGTH = 9
# A kernel has a weight of 2 in three places, and of -1 in the others.
KERNELS = torch.tensor(
    [[3.0 * (at in high) - 1 for at in range(LENGTH)] for high in itertools.combinations(range(9), 3)]
)
MOST_DILATIONS = 32
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
FITTED_VALUES = 4096  # The thresholds are quantiles of about this many values of each convolution.
TIE = 1e-4  # A value that is this near to its threshold counts as below it, however it has been rounded.
PASS_VALUES = 2**12  # A CPU takes series in groups of this many steps, whose convolutions stay in its caches.


def dilations(steps: int, per_kernel: int) -> dict[int, int]:
    """Return the dilations, spread evenly on a logarithmic scale, with how many thresholds a kernel has at each."""
    count = min(per_kernel, MOST_DILATIONS)
    found, shares = np.unique(np.geomspace(1, (steps - 1) / (LENGTH - 1), count).astype(int), return_counts=True)
    shares = shares * per_kernel // count
    shares[: per_kernel - shares.sum()] += 1
    return dict(zip(found.tolist(), shares.tolist(), strict=True))


class Rocket(nn.Module):
    """A table's numbers are its steps, and its categories are added to the features."""

    mean: Tensor  # This and `std` have an entry for each channel.
    std: Tensor
    mixes: Tensor  # Dilations x kernels x channels, with a 1 for each channel that the kernel sums.
    thresholds: Tensor  # Each row has one for each kernel, and the rows of one dilation lie together.
    centres: Tensor  # This and `spreads` standardise each feature.
    spreads: Tensor

    def __init__(self, codec: Codec, *, size: Count) -> None:
        super().__init__()
        width = codec.number_count if isinstance(codec, TableCodec) else codec.shape[0]
        self.channels: int = getattr(codec, "channels", 1)
        self.steps = width // self.channels
        if codec.modality != "vector" or len(codec.shape) != 1 or self.steps < LENGTH:
            raise LadleError(
                f"net=rocket is for series of at least {LENGTH} steps: an array of N x steps or N x steps x channels, "
                "or a table with a column for each step."
            )
        self.dilations = dilations(self.steps, max(1, size // len(KERNELS)))
        shape, rows = (len(self.dilations), len(KERNELS)), sum(self.dilations.values())
        counts = (min(self.channels, LENGTH) + 1) ** torch.rand(*shape, 1) // 1
        self.register_buffer("mixes", (torch.rand(*shape, self.channels).argsort() < counts).float())
        self.register_buffer("thresholds", torch.zeros(rows, len(KERNELS)))
        self.register_buffer("mean", torch.zeros(self.channels, 1))
        self.register_buffer("std", torch.zeros(self.channels, 1))
        self.register_buffer("centres", torch.zeros(rows * len(KERNELS)))
        self.register_buffer("spreads", torch.ones(rows * len(KERNELS)))
        self.features: int = rows * len(KERNELS) + codec.shape[0] - width

    @property
    def is_fitted(self) -> bool:
        return bool(self.std.any())

    def fit(self, sample: Tensor) -> None:
        """Set the thresholds, and the scales of the channels and the features, from some training items."""
        std, mean = torch.std_mean(self._series(sample), dim=(0, 2), correction=0)
        self.mean[:, 0], self.std[:, 0] = mean, torch.where(std > 0, std, 1)
        levels = torch.arange(1, self.thresholds.numel() + 1, dtype=torch.float64) * GOLDEN_RATIO % 1
        levels, counts = levels.view(len(KERNELS), -1), list(self.dilations.values())
        few, found = sample[: max(16, FITTED_VALUES // self.steps)], []
        for number, own in enumerate(levels.split(counts, dim=1)):
            values = self._convolved(few, number).transpose(0, 1).flatten(1).sort().values
            # Each lies half-way between two values, so that none tells a training item's own.
            places = (own * (values.shape[1] - 1)).long()
            found.append((values.gather(1, places) + values.gather(1, places + 1)).T / 2)
        self.thresholds.copy_(torch.cat(found))
        spreads, self.centres = torch.std_mean(self.shares(sample), dim=0, correction=0)
        self.spreads = spreads + 1 / self.steps  # A share that was constant may yet differ by a step.

    def _series(self, batch: Tensor) -> Tensor:
        return batch[:, : self.steps * self.channels].unflatten(1, (self.steps, self.channels)).transpose(1, 2)

    def _convolved(self, batch: Tensor, number: int) -> Tensor:
        """Return N x kernels x steps, for the dilation with this number."""
        kernels, dilation = self.mixes[number][..., None] * KERNELS.to(batch)[:, None], list(self.dilations)[number]
        series = (self._series(batch) - self.mean) / self.std
        return F.conv1d(series, kernels, padding=LENGTH // 2 * dilation, dilation=dilation)

    def _shares(self, batch: Tensor) -> Tensor:
        found, rows = [], self.thresholds.split(list(self.dilations.values()))
        for number, dilation in enumerate(self.dilations):
            values, edge = self._convolved(batch, number), LENGTH // 2 * dilation
            # Every other kernel leaves out the steps at which it reaches beyond the series.
            whole, inner = slice(number % 2, None, 2), slice(1 - number % 2, None, 2)
            for kernels, own in ((whole, values[:, whole]), (inner, values[:, inner, edge:-edge])):
                above = (own[:, None] - (rows[number][:, kernels, None] + TIE)).sign_().relu_()
                found.append(above.mean(dim=3).flatten(1))
        return torch.cat(found, dim=1)

    def shares(self, batch: Tensor) -> Tensor:
        """Return for each kernel, dilation and threshold the share of the steps at which the threshold is passed."""
        if torch.compiler.is_exporting() or batch.is_cuda:
            return self._shares(batch)
        if not self.is_fitted:
            raise LadleError("net=rocket is for the classifier and the regressor.")
        return torch.cat([self._shares(part) for part in batch.split(PASS_VALUES // self.steps + 1)])

    def forward(self, batch: Tensor) -> Features:
        features = (self.shares(batch) - self.centres) / self.spreads
        categories = batch[:, self.steps * self.channels :] * math.sqrt(len(self.centres)) / 2  # Or they would drown.
        return Features(torch.cat([features, categories], dim=1))
