"""Whatever is compared on labelled data is fitted on some rows, and then predicts others."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from ladle.data import Array
from ladle.tensors import Dataset


class Predictor(NamedTuple):
    name: str
    outputs: Callable[[Array], Tensor]  # It takes rows, and returns outputs in the same form as a net's.


class Estimator(Protocol):
    """A learner that is quick enough to need no folder and no ranks, as a baseline or a trial's candidate is."""

    def fit(self, data: Dataset, train: Array, val: Array) -> Predictor:
        """Learn from the `train` rows, with the settings that do best on the `val` rows."""


def shuffled(rows: Array, most: int) -> Array:
    """Return up to `most` of the rows, in a random order that is the same on every call."""
    return np.random.default_rng(0).permutation(rows)[:most]
