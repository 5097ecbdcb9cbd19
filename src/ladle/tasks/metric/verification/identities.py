"""Who is in each item, and which items are too alike to count as a match."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.data import Array
from ladle.tensors import Dataset


@dataclass(frozen=True)
class Identities:
    """Numbers for some items. Two items match if `who` is the same, and are a fair test if `group` is not."""

    who: Array
    group: Array

    @classmethod
    def of(cls, data: Dataset, rows: Array) -> Self:
        who = np.unique(data.labels[rows], return_inverse=True)[1]
        keys = [data.index.groups[row] or data.store.hashes[row] for row in rows]  # Copies of a file are a group too.
        within = np.unique(keys, return_inverse=True)[1]
        return cls(who, np.unique(who * len(rows) + within, return_inverse=True)[1])

    @classmethod
    def of_views(cls, count: int) -> Self:
        """For unlabelled items, followed by a changed view of each."""
        return cls(np.tile(np.arange(count), 2), np.arange(2 * count))

    def matchable(self) -> Array:
        """Whether each item has a fair match."""
        first_of_groups = np.unique(self.group, return_index=True)[1]
        return np.bincount(self.who[first_of_groups])[self.who] > 1

    def have_pairs(self) -> bool:
        """Whether there are both matches and non-matches."""
        return bool(self.matchable().any() and self.who.max() > 0)
