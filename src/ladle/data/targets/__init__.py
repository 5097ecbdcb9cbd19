"""What is to be predicted: one target to a kind of answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.store import Decoding


class Encoded(NamedTuple):
    """Each item's target, as it is stored. Targets that are files also have errors, by row, and hashes."""

    array: Array | Decoding
    errors: Mapping[int, str] = {}
    hashes: Sequence[str] = ()


class Target(ABC):
    """A frozen dataclass that is inferred from the training data and saved with the model."""

    @property
    def classes(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def encode(self, index: Index) -> Encoded: ...

    def to_tensor(self, stored: Tensor) -> Tensor:
        """A batch's `target`."""
        return stored

    def strata(self, index: Index) -> Array:
        """A number for each item. Each split gets its share of every number's items."""
        return np.full(len(index), -1)
