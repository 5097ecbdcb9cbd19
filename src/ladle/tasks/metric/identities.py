"""Who is in each item, and which items are too alike to count as a match."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.errors import LadleError


@dataclass(frozen=True)
class Identities:
    """Numbers for some items. Two items match if `who` is the same, and are a fair test if `group` is not."""

    who: Array
    group: Array

    @classmethod
    def of(cls, data: Dataset, rows: Array, grouping: str | None) -> Self:
        who = np.unique(data.labels[rows], return_inverse=True)[1]
        # Without a grouping, only copies of one file are a group.
        keys = [group_of(data, row, grouping) if grouping else data.store.hashes[row] for row in rows]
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


def group_of(data: Dataset, row: int, grouping: str) -> str:
    folder, _, file = data.index.names[row].rpartition("/")
    if grouping == "subfolder":
        return folder
    try:
        found = re.search(grouping, file)
    except re.error as error:
        raise LadleError(f"data.group should be 'subfolder' or a regular expression: {error}.") from error
    if not found:
        raise LadleError(f"data.group={grouping} does not match the file name of {data.index.names[row]}.")
    return "/".join(found.groups("")) or found[0]
