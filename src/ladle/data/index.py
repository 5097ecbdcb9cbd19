"""The list of a data set's items, with the labels and splits that its source gives them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ladle.data.items import Item

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


@dataclass
class Index:
    """Parallel lists, one entry to an item. An empty label or split means that the source gives none."""

    origin: str
    names: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    root: Path | None = None  # The folder that the data came from.
    integer_labels: bool = False
    class_order: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.items)

    def add(self, names: Iterable[str], items: Sequence[Item], labels: Iterable[str] | None, split: str = "") -> None:
        self.names += names
        self.items += items
        self.labels += [""] * len(items) if labels is None else labels
        self.splits += [split] * len(items)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        found = set(self.labels) - {""}
        if self.class_order:
            return tuple(name for name in self.class_order if name in found)
        if all(re.fullmatch(r"-?[0-9]+", name) for name in found):
            return tuple(sorted(found, key=lambda name: (int(name), name)))
        return tuple(sorted(found))
