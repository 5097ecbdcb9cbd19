"""A run's record of its data: `splits.csv`."""

import csv
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ladle import migrations
from ladle.data.dataset import Dataset
from ladle.data.hashes import fingerprint_of
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array
from ladle.data.lazy import Strings
from ladle.data.splits import SKIPPED
from ladle.errors import LadleError, counted, listed
from ladle.files import read_csv, write_csv

Data = TypeVar("Data", bound=Dataset)

FINAL = "final"  # In a run on a history: the run that fits the saved model, on the latest rows too.
SCORED = "scored"  # The model that such a run has tested.
FILTERED = "filtered"
HEADER = ("input", "label", "split", "hash")


class Entry(NamedTuple):
    label: str
    split: str
    hash: str


@dataclass(frozen=True)
class Record:
    """The columns of the run's items, and the names of those that its filter dropped."""

    names: Sequence[str]
    labels: Sequence[str]
    splits: Sequence[str]
    hashes: Sequence[str]
    filtered: frozenset[str]

    @staticmethod
    def write(run: Path, data: Dataset) -> None:
        kept = zip(data.index.names, data.index.labels, data.splits, data.store.hashes, strict=True)
        dropped = ((name, "", FILTERED, "") for name in data.index.filtered)
        write_csv(run / "splits.csv", HEADER, chain(kept, dropped))

    @classmethod
    def read(cls, run: Path) -> Self:
        path, filtered = run / "splits.csv", set[str]()
        names, labels, splits, hashes = Strings(), [], [], Strings()
        about = migrations.read(run, "run")
        try:
            for name, label, split, content in map(itemgetter(*HEADER), read_csv(path, about["escapes_formulas"])):
                if None in (name, label, content) or split not in (*SPLITS, SKIPPED, FILTERED):
                    number = len(names) + len(filtered) + 2
                    raise _damaged(path, f"row {number:,} is cut short, or has an unknown split")
                if split == FILTERED:
                    filtered.add(name)
                else:
                    names.append(name)
                    hashes.append(content)
                    labels.append(sys.intern(label))
                    splits.append(sys.intern(split))
        except OSError as error:
            raise LadleError(f"{path} is missing or damaged.") from error
        except (KeyError, csv.Error) as error:
            raise _damaged(path, f"it is not a table with the columns {', '.join(HEADER)}") from error
        if fingerprint_of(names, labels, hashes) != about.get("fingerprint"):
            raise _damaged(path, "its items do not match the fingerprint in run.json")
        return cls(names, labels, splits, hashes, frozenset(filtered))

    @cached_property
    def items(self) -> dict[str, Entry]:
        """By name. It takes far more memory than the columns, so data that is unchanged does without it."""
        return dict(zip(self.names, map(Entry, self.labels, self.splits, self.hashes), strict=True))

    def _is_in_order(self, data: Dataset) -> bool:
        """Whether the data has the recorded items, row for row."""
        return self.names == data.index.names and self.hashes == data.store.hashes

    def narrow(self, index: Index) -> Index:
        """The run's own data without what its filter dropped. Other data stays whole."""
        is_own = self.filtered and set(index.names) == self.filtered | self.items.keys()
        return index.only([name in self.items for name in index.names]) if is_own else index

    def relabel(self, data: Data) -> Data:
        """The run's own items get their recorded labels, unless both sides have some and so can disagree."""
        if data.index.classes and any(self.labels):
            return data
        if self._is_in_order(data):
            labels = list(self.labels)
        elif dict(zip(data.index.names, data.store.hashes, strict=True)) == dict(
            zip(self.names, self.hashes, strict=True)
        ):
            labels = [self.items[name].label for name in data.index.names]
        else:
            return data
        index = replace(data.index, labels=labels)
        return replace(data, index=index).with_target(data.spec.target)

    def differences(self, data: Dataset) -> list[str]:
        """How the data differs from the recorded data, in words. Where it lies, and its files' times, do not count."""
        if self.labels == data.index.labels and self._is_in_order(data):
            return []
        now = dict(zip(data.index.names, zip(data.index.labels, data.store.hashes, strict=True), strict=True))
        shared = [name for name in now if name in self.items]
        # A table's row that the run skipped may be read in another way now. It stays skipped.
        unread = {name for name in shared if self.items[name].split == SKIPPED} if data.codec.columns else set()
        changes = {
            "added": [name for name in now if name not in self.items],
            "removed": [name for name in self.items if name not in now],
            "relabelled": [name for name in shared if now[name][0] != self.items[name].label],
            "changed": [name for name in shared if now[name][1] != self.items[name].hash and name not in unread],
        }
        return [f"{counted(len(names), 'item')} {how} ({listed(names, 3)})" for how, names in changes.items() if names]

    def restore(self, data: Data) -> Data:
        """The same data, split as it was in the run."""
        names = data.index.names
        splits = self.splits if self.names == names else [self.items[name].split for name in names]
        return replace(data, splits=np.array(splits))

    def splits_of(self, data: Dataset) -> Array:
        """Each item's split in the run, or ''. It is known by its content, or if it is an edited file by its name."""
        used = {name: item for name, item in self.items.items() if item.split in SPLITS}
        by_hash = {item.hash: split for split in reversed(SPLITS) for item in used.values() if item.split == split}

        def split(name: str, content: str, is_file: bool, is_observation: bool) -> str:
            namesake = used.get(name)
            if namesake and (namesake.hash == content or (is_file and content not in by_hash)):
                return namesake.split
            return "" if is_observation else by_hash.get(content, "")

        are_files = (isinstance(item, Path) for item in data.index.items)
        return np.array([*map(split, data.index.names, data.store.hashes, are_files, data.observations)], "U7")


def _damaged(path: Path, how: str) -> LadleError:
    return LadleError(f"{path} is damaged: {how}. Put back the file that the run wrote, or train anew.")


def run_of(path: Path) -> Path | None:
    """The run that a folder is, or that a model folder or a file of weights belongs to."""
    path = path.parent if path.is_file() else path
    path = path.parent if path.name in ("model", SCORED, "checkpoints") else path
    path = path.parent.parent if path.parent.name == "members" else path
    return path if (path / "run.json").is_file() and (path / "splits.csv").is_file() else None


def trainer_of(path: Path) -> Path:
    """Return the run that trained a model or some weights, if they lie in one, or else the path itself."""
    if (run := run_of(path)) is None:
        return path
    is_saved_model = path == run or path.is_relative_to(run / "model")
    return run / FINAL if is_saved_model and (run / FINAL).is_dir() else run
