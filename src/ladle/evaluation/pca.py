"""Principal components of the training items: the baseline for codes, embeddings and samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ladle import tensors
from ladle.data import Codec, chunk_size
from ladle.tensors import Dataset

MOST_VALUES = 2**26  # It is fitted on as many training items as have this many values in all.


@dataclass(frozen=True)
class Pca:
    codec: Codec
    mean: Tensor
    axes: Tensor
    spread: Tensor  # The standard deviation along each axis.

    @classmethod
    def fit(cls, data: Dataset, components: int) -> Self:
        rows = data.sample("train", max(2 * components, MOST_VALUES // math.prod(data.codec.shape)))
        items = torch.cat([(chunk / tensors.scale(data.codec)).flatten(1) for chunk in data.chunks(rows)])
        mean = items.mean(dim=0)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            _, strengths, axes = torch.svd_lowrank(items.sub_(mean), min(components + 32, *items.shape), niter=6)
        kept = min(components, max(1, int((strengths > 1e-4 * strengths[0]).sum())))
        return cls(data.codec, mean, axes[:, :kept], (strengths[:kept] / len(items) ** 0.5).clamp(min=1e-12))

    def encode(self, batch: Tensor) -> Tensor:
        return ((batch / tensors.scale(self.codec)).flatten(1) - self.mean) @ self.axes

    def decode(self, codes: Tensor) -> Tensor:
        return (codes @ self.axes.T + self.mean).view(-1, *self.codec.shape) * tensors.scale(self.codec)

    def samples(self, count: int) -> Iterator[Tensor]:
        """From the Gaussian that the components describe."""
        codes = torch.randn(count, len(self.spread), generator=torch.Generator().manual_seed(0)) * self.spread
        items = map(self.decode, codes.split(chunk_size(self.codec)))
        return (chunk.clamp(0, 1) if self.codec.layout == "planes" else chunk for chunk in items)
