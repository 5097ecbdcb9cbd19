"""A run's record of its data: `splits.csv`."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ladle.data.dataset import Dataset
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array
from ladle.errors import LadleError, counted, listed
from ladle.files import read_csv, write_csv

FILTERED = "filtered"


class Entry(NamedTuple):
    label: str
    split: str
    hash: str


@dataclass(frozen=True)
class Record:
    items: dict[str, Entry]  # By name.
    filtered: frozenset[str]

    @staticmethod
    def write(run: Path, data: Dataset) -> None:
        kept = zip(data.index.names, data.index.labels, data.splits, data.store.hashes, strict=True)
        dropped = ((name, "", FILTERED, "") for name in data.index.filtered)
        write_csv(run / "splits.csv", ("input", *Entry._fields), chain(kept, dropped))

    @classmethod
    def read(cls, run: Path) -> Self:
        try:
            rows = {row["input"]: Entry(*(row[key] for key in Entry._fields)) for row in read_csv(run / "splits.csv")}
        except (OSError, KeyError) as error:
            raise LadleError(f"{run / 'splits.csv'} is missing or damaged.") from error
        filtered = frozenset(name for name, row in rows.items() if row.split == FILTERED)
        return cls({name: row for name, row in rows.items() if name not in filtered}, filtered)

    def narrow(self, index: Index) -> Index:
        """The run's own data without what its filter dropped. Other data stays whole."""
        is_own = self.filtered and set(index.names) == self.filtered | self.items.keys()
        return index.only([name in self.items for name in index.names]) if is_own else index

    def relabel(self, data: Dataset) -> Dataset:
        """The run's own items get their recorded labels, unless both sides have some and so can disagree."""
        if data.index.classes and any(item.label for item in self.items.values()):
            return data
        found = dict(zip(data.index.names, data.store.hashes, strict=True))
        if found != {name: item.hash for name, item in self.items.items()}:
            return data
        index = replace(data.index, labels=[self.items[name].label for name in found])
        return replace(data, index=index).with_target(data.spec.target)

    def differences(self, data: Dataset) -> list[str]:
        """How the data differs from the recorded data, in words. Where it lies, and its files' times, do not count."""
        now = dict(zip(data.index.names, zip(data.index.labels, data.store.hashes, strict=True), strict=True))
        shared = [name for name in now if name in self.items]
        changes = {
            "added": [name for name in now if name not in self.items],
            "removed": [name for name in self.items if name not in now],
            "relabelled": [name for name in shared if now[name][0] != self.items[name].label],
            "changed": [name for name in shared if now[name][1] != self.items[name].hash],
        }
        return [f"{counted(len(names), 'item')} {how} ({listed(names, 3)})" for how, names in changes.items() if names]

    def restore(self, data: Dataset) -> Dataset:
        """The same data, split as it was in the run."""
        return replace(data, splits=np.array([self.items[name].split for name in data.index.names]))

    def splits_of(self, data: Dataset) -> Array:
        """Each item's split in the run, or ''. It is known by its content, or if it is an edited file by its name."""
        used = {name: item for name, item in self.items.items() if item.split in SPLITS}
        by_hash = {item.hash: split for split in reversed(SPLITS) for item in used.values() if item.split == split}

        def split(name: str, content: str, is_file: bool) -> str:
            namesake = used.get(name)
            if namesake and (namesake.hash == content or (is_file and content not in by_hash)):
                return namesake.split
            return by_hash.get(content, "")

        each = zip(data.index.names, data.store.hashes, data.index.items, strict=True)
        return np.array([split(name, content, isinstance(item, Path)) for name, content, item in each], "U7")


def run_of(path: Path) -> Path | None:
    """The run that a folder is, or that a model folder or a file of weights belongs to."""
    path = path.parent if path.is_file() else path
    path = path.parent if path.name in ("model", "checkpoints") else path
    path = path.parent.parent if path.parent.name == "members" else path
    return path if (path / "run.json").is_file() and (path / "splits.csv").is_file() else None
