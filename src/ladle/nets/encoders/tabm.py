"""TabM (Gorishniy et al., 2025): an ensemble of perceptrons that share most of their weights."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ladle.data import Codec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError
from ladle.nets.encoders.features import Features
from ladle.nets.layers import Normalize
from ladle.settings import Count, Fraction, Whole


class PiecewiseLinear(nn.Module):
    """Embed each number by a function that is linear between its quantiles (Gorishniy et al., 2022)."""

    starts: Tensor
    slopes: Tensor

    def __init__(self, edges: Sequence[Sequence[float]], size: int) -> None:
        super().__init__()
        bins = max(len(own) - 1 for own in edges)
        starts, slopes = torch.zeros(2, len(edges), bins)  # Those with fewer bins have some that stay empty.
        for number, own in enumerate(map(torch.tensor, edges)):
            starts[number, : len(own) - 1], slopes[number, : len(own) - 1] = own[:-1], 1 / own.diff().clamp(min=1e-30)
        self.register_buffer("starts", starts)
        self.register_buffer("slopes", slopes)
        # It starts as a plain linear embedding, and bends only as far as the data asks.
        self.pieces = nn.Parameter(torch.zeros(len(edges), bins, size))
        self.weight = nn.Parameter(torch.empty(len(edges), size).uniform_(-(size**-0.5), size**-0.5))

    def forward(self, numbers: Tensor, standardised: Tensor) -> Tensor:
        covered = ((numbers[..., None] - self.starts) * self.slopes).clamp(0, 1)
        return (torch.einsum("nfb,fbs->nfs", covered, self.pieces) + standardised[..., None] * self.weight).flatten(1)


class SharedDropout(nn.Dropout):
    """One mask for all members. Drawing one for each would take half of a step on a CPU."""

    def forward(self, members: Tensor) -> Tensor:
        return members * super().forward(torch.ones_like(members[:, :1]))


class TabM(nn.Module):
    """The members differ by how each scales the inputs. All are trained on the task, and `pooled` is their mean."""

    CLIP_STDS = 5  # Standard deviations. An outlier further off counts as this far.

    def __init__(
        self, codec: Codec, *, width: Count, depth: Whole, dropout: Fraction, members: Count, number_size: Count
    ) -> None:
        super().__init__()
        if codec.layout != "vector" or len(codec.shape) != 1:
            raise LadleError(f"net=tabm is for tables and vectors, and this data is {codec.modality}s.")
        edges = _edges(codec)
        self.normalize, self.numbers = Normalize(codec), len(edges)
        self.embedding = PiecewiseLinear(edges, number_size) if edges else None
        sizes = torch.tensor([number_size] * self.numbers + [1] * (codec.shape[0] - self.numbers))
        self.scales = nn.Parameter(torch.randn(members, len(sizes)).repeat_interleave(sizes, dim=1))
        self.layers, self.features = nn.Sequential(), int(sizes.sum())
        for _ in range(depth):
            self.layers.extend([nn.Linear(self.features, width), nn.ReLU(), SharedDropout(dropout)])
            self.features = width

    def forward(self, batch: Tensor) -> Features:
        inputs, count = self.normalize(batch).clamp(-self.CLIP_STDS, self.CLIP_STDS), self.numbers
        if self.embedding is not None:
            inputs = torch.cat([self.embedding(batch[:, :count], inputs[:, :count]), inputs[:, count:]], dim=1)
        members = self.layers(inputs[:, None] * self.scales)
        return Features(members.mean(dim=1), members=members)


def _edges(codec: Codec) -> Sequence[Sequence[float]]:
    """Of each number's bins. Without its quantiles, they lie evenly round its mean."""
    if isinstance(codec, TableCodec) and len(codec.quantiles) == codec.number_count:
        return codec.quantiles
    steps = np.linspace(-3, 3, 1 + min(32, math.ceil(20_000 / codec.shape[0])))
    return [(mean + steps * std).tolist() for mean, std in zip(codec.mean, codec.std, strict=True)]
