"""An index with its decoded items and its splits: all that training and scoring need."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.data.decoding import chunk_size
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array
from ladle.data.spec import Spec
from ladle.data.splits import SKIPPED
from ladle.data.store import Store, open_store
from ladle.errors import LadleError, counted, listed
from ladle.files import digest

MOST_UNREADABLE = 0.2
STATISTICS_VALUES = 2**23


@dataclass(frozen=True)
class Dataset:
    index: Index
    spec: Spec
    store: Store
    splits: Array  # Each item's split: `SKIPPED`, or empty while it is still to be drawn.

    @classmethod
    def decode(cls, index: Index, spec: Spec) -> Self:
        store = open_store(index.items, spec)
        if store.errors:
            which = listed((f"{index.names[row]} ({why})" for row, why in store.errors.items()), 3)
            if len(store.errors) > MOST_UNREADABLE * len(index):
                raise LadleError(f"{len(store.errors):,} of {len(index):,} items cannot be read: {which}.")
            log.warning(f"Skipping {counted(len(store.errors), 'item')} that cannot be read: {which}.")
        splits = np.array(index.splits, "U7")
        splits[list(store.errors)] = SKIPPED
        return cls(index, spec, store, splits)

    @cached_property
    def labels(self) -> Array:
        return np.array(self.index.labels)

    @cached_property
    def targets(self) -> Array:
        """The place of each item's label among the spec's classes, or -1."""
        places = {name: place for place, name in enumerate(self.spec.classes)}
        return np.array([places.get(label, -1) for label in self.index.labels], np.int64)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of names, labels and content, which does not change when the data moves."""
        return digest(repr(sorted(zip(self.index.names, self.index.labels, self.store.hashes, strict=True))))

    def rows(self, split: str) -> Array:
        return np.flatnonzero(self.splits == split)

    def counts(self) -> dict[str, int]:
        return {split: len(self.rows(split)) for split in SPLITS}

    def sample(self, split: str, most: int) -> Array:
        """Up to `most` rows of a split, the same on every call, in random order."""
        return np.random.default_rng(0).permutation(self.rows(split))[:most]

    def inputs(self, rows: Array, device: torch.device | str = "cpu") -> Tensor:
        return self.spec.to_tensor(torch.from_numpy(self.store.array[rows]).to(device))

    def chunks(self, rows: Array) -> Iterator[Tensor]:
        size = chunk_size(self.spec)
        return (self.inputs(rows[start : start + size]) for start in range(0, len(rows), size))

    def without(self, unwanted: Array, why: str) -> Self:
        """Skip the items of a mask, and say so."""
        rows = np.flatnonzero(unwanted & (self.splits != SKIPPED))
        if len(rows):
            log.warning(
                f"Skipping {counted(len(rows), 'item')} {why}: {listed((self.index.names[r] for r in rows), 3)}."
            )
        return replace(self, splits=np.where(unwanted, SKIPPED, self.splits))

    def with_statistics(self) -> Self:
        """Put the mean and spread of the training split's channels into the spec."""
        sample = self.inputs(self.sample("train", max(64, STATISTICS_VALUES // int(np.prod(self.spec.shape)))))
        values = sample.movedim(1, -1).flatten(0, -2).numpy()  # NumPy's sums do not depend on the thread count.
        mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        std[std <= 1e-7 * np.abs(mean)] = 1
        return replace(self, spec=replace(self.spec, mean=tuple(mean.tolist()), std=tuple(std.tolist())))
