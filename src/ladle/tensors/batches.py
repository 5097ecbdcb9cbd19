"""Loaders. A batch is one gather from the store, of which each rank takes a slice."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ladle.data.items import Array
from ladle.data.stream import Stream

Batch = dict[str, Tensor]


def of_stream(batch: Batch, name: str) -> Batch:
    """The part of a batch that an extra stream gave, under the usual keys."""
    return {key.removeprefix(f"{name}/"): value for key, value in batch.items() if key.startswith(f"{name}/")}


def in_parts(batch: Batch, count: int, unit: int) -> list[Batch]:
    """Each has its share of every stream. None cuts through a run of `unit` items of the main one."""
    if count == 1:
        return [batch]

    def split(values: Tensor) -> list[Tensor]:
        run = unit if len(values) == len(batch["target"]) else 1
        edges = np.linspace(0, len(values) // run, count + 1).astype(int) * run
        return [values[a:b] for a, b in pairwise(edges)]

    parts = [dict(zip(batch, values, strict=True)) for values in zip(*map(split, batch.values()), strict=True)]
    return [part for part in parts if len(part["target"])]


def concatenated(batches: list[Batch]) -> Batch:
    return {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]}


@dataclass
class TrainingBatches:
    """The batches from the step that `position` gives to the end of that step's epoch.

    The epochs are those of `stream`. What each of `extra_streams` gives is under keys such as `NAME/input`.
    """

    gather: Callable[[Array], Batch]
    stream: Stream
    position: Callable[[], int]
    rank: int = 0
    world_size: int = 1
    expect: Callable[[Array], None] | None = None  # Called with the next step's rows, to prefetch them.
    most: int | None = None  # Steps in an epoch. Shorter epochs still go through all the items, one after another.
    extra_streams: Mapping[str, Stream] = field(default_factory=dict)
    hold: Callable[[Array], None] | None = None  # Called with the rows that the streams foresee, to fetch those.

    def __len__(self) -> int:
        return min(self.stream.steps_per_epoch, self.most or self.stream.steps_per_epoch)

    def __iter__(self) -> Iterator[Batch]:
        start = self.position()
        rows = self._rows(start)
        for step in range(start, (start // len(self) + 1) * len(self)):
            if self.hold and self.stream.foresight and (step - start) % -(-self.stream.foresight // 4) == 0:
                self.hold(np.concatenate([own for at in range(self.stream.foresight) for own in self._rows(step + at)]))
            batch, rows = self._gathered(rows), self._rows(step + 1)
            if self.expect is not None:
                self.expect(np.concatenate(rows))
            yield batch

    def _rows(self, step: int) -> list[Array]:
        return [one.batch(step, self.rank, self.world_size) for one in (self.stream, *self.extra_streams.values())]

    def _gathered(self, rows: list[Array]) -> Batch:
        whole = self.gather(np.concatenate(rows))
        if not self.extra_streams:
            return whole
        prefixes, sizes = ["", *(f"{name}/" for name in self.extra_streams)], list(map(len, rows))
        return {
            prefix + key: part
            for key, values in whole.items()
            for prefix, part in zip(prefixes, values.split(sizes), strict=True)
        }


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
