"""One class to an item. With no names, there is nothing to predict."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.targets import Encoded, Target


@dataclass(frozen=True)
class Classes(Target):
    names: tuple[str, ...] = ()
    are_integers: bool = False

    @classmethod
    def infer(cls, index: Index) -> Self:
        return cls(index.classes, index.integer_labels)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def encode(self, index: Index) -> Encoded:
        return Encoded(self.strata(index))

    def strata(self, index: Index) -> Array:
        """The place of each item's label among the names, or -1."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places.get(label, -1) for label in index.labels], np.int64)
