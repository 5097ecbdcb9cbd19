"""Tell inputs that are like none in the training data, by their distance from its items' features."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data.privacy import cluster_means

FLAGGED_SHARE = 0.05  # Of the validation items.
MOST_VALUES = 2**21  # That a model keeps: 4 MB.


@dataclass(frozen=True)
class Familiar:
    known: Tensor  # The mean features of small clusters of training items, as float16.
    scale: Tensor  # What features are divided by. With 0, each is given a length of 1, as suits a pretrained encoder's.
    threshold: Tensor

    @classmethod
    def fit(cls, train: Tensor, val: Tensor, by_direction: bool) -> Self:
        scale = torch.zeros(()) if by_direction else train.norm(dim=1).max().clamp(min=1e-12)
        known = torch.from_numpy(cluster_means(_scaled(train, scale).numpy())).half()
        distances = cls(known, scale, torch.zeros(())).distances(val)
        return cls(known, scale, distances.quantile(1 - FLAGGED_SHARE, interpolation="higher"))

    def distances(self, features: Tensor) -> Tensor:
        return torch.cdist(_scaled(features, self.scale), self.known.float()).amin(dim=1)

    def flags(self, features: Tensor) -> Tensor:
        return self.distances(features) > self.threshold


def _scaled(features: Tensor, scale: Tensor) -> Tensor:
    return F.normalize(features) if scale == 0 else features / scale
