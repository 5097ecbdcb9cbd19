"""Tell inputs that are like none in the training data, by their distance from its items' features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ladle.data import Array
from ladle.data.privacy import cluster_means

FLAGGED_SHARE = 0.05  # Of the validation items.
MOST_VALUES = 2**21  # That a model keeps: 4 MB.


@dataclass(frozen=True)
class Familiar:
    known: Array  # The mean features of small clusters of training items, as float16.
    scale: Array  # What features are divided by. With 0, each is given a length of 1, as suits a pretrained encoder's.
    threshold: Array

    @classmethod
    def fit(cls, train: ArrayLike, val: ArrayLike, by_direction: bool) -> Self:
        scale = np.array(0 if by_direction else max(np.linalg.norm(np.asarray(train), axis=1).max(), 1e-12), np.float32)
        known = cluster_means(_scaled(train, scale)).astype(np.float16)
        distances = cls(known, scale, np.zeros(())).distances(val)
        return cls(known, scale, np.array(np.quantile(distances, 1 - FLAGGED_SHARE, method="higher")))

    def distances(self, features: ArrayLike) -> Array:
        own, known = _scaled(features, self.scale).astype(float), self.known.astype(float)
        squares = np.square(own).sum(axis=1) + (np.square(known).sum(axis=1) - 2 * own @ known.T).min(axis=1)
        return np.sqrt(squares.clip(min=0)).astype(np.float32)

    def flags(self, features: ArrayLike) -> Array:
        """The threshold is one item's own distance, and rounding must not decide about that item."""
        return self.distances(features) > self.threshold * 1.001


def _scaled(features: ArrayLike, scale: Array) -> Array:
    values = np.asarray(features)
    return values / (np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-12) if scale == 0 else scale)
