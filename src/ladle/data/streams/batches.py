"""Loaders. A batch is one gather from the store, of which each rank takes a slice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ladle.data.items import Array
from ladle.data.streams.samplers import Sampler

Batch = dict[str, Tensor]


def in_parts(batch: Batch, count: int, unit: int) -> list[Batch]:
    """No part cuts through a run of `unit` items."""
    if count == 1:
        return [batch]
    edges = np.linspace(0, len(batch["target"]) // unit, count + 1).astype(int) * unit
    return [{key: value[a:b] for key, value in batch.items()} for a, b in pairwise(edges) if b > a]


def concatenated(batches: list[Batch]) -> Batch:
    return {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]}


@dataclass
class TrainingBatches:
    """The batches from the step that `position` gives to the end of that step's epoch."""

    gather: Callable[[Array], Batch]
    sampler: Sampler
    position: Callable[[], int]
    rank: int = 0
    world_size: int = 1
    expect: Callable[[Array], None] | None = None  # Called with the next step's rows, to prefetch them.
    most: int | None = None  # Steps in an epoch. Shorter epochs still go through all the items, one after another.

    def __len__(self) -> int:
        return min(self.sampler.steps_per_epoch, self.most or self.sampler.steps_per_epoch)

    def __iter__(self) -> Iterator[Batch]:
        start = self.position()
        rows = self._rows(start)
        for step in range(start, (start // len(self) + 1) * len(self)):
            batch, rows = self.gather(rows), self._rows(step + 1)
            if self.expect is not None:
                self.expect(rows)
            yield batch

    def _rows(self, step: int) -> Array:
        units = self.sampler(step).reshape(-1, self.sampler.unit)
        return np.array_split(units, self.world_size)[self.rank].ravel()


@dataclass
class OrderedBatches:
    """Some rows in order. So that ranks keep in step a few may come twice: `index` tells which."""

    gather: Callable[[Array], Batch]
    rows: Array
    batch_size: int
    rank: int = 0
    world_size: int = 1

    def __post_init__(self) -> None:
        self.rows = np.resize(self.rows, (self.world_size, -(-len(self.rows) // self.world_size)))[self.rank]

    def __len__(self) -> int:
        return -(-len(self.rows) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, len(self.rows), self.batch_size):
            yield self.gather(self.rows[start : start + self.batch_size])
