"""The items of a set of shards, as a sequence that reads them when they are wanted."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import overload

import numpy as np
from filelock import FileLock

from ladle.console import log
from ladle.data.items import Array, Item, Member
from ladle.data.lazy import Lazy
from ladle.data.shards import tar
from ladle.data.shards.shard import Shard, is_parquet
from ladle.distributed import sharing
from ladle.files import digest, is_url
from ladle.storage import cache
from ladle.storage.remote import REQUESTS, File

BLOCK_BYTES, BLOCK_ITEMS = 2**22, 64
GOLDEN = (5**0.5 - 1) / 2  # Its multiples, less their whole parts, spread evenly however many of them there are.
SAMPLED_RUNS = 64


@dataclass(frozen=True)
class Source:
    """These are some shards' files, and where each lies among the ranks: from 0, the first rank, to 1."""

    files: tuple[File, ...]
    input: str
    modality: str
    spans: Array  # Each file has a start and a length.
    needs_copies: bool  # Single items cannot be read from a compressed tar, and only slowly from large row groups.

    def __reduce__(self) -> tuple[type["Source"], tuple[object, ...]]:
        return Source, tuple(getattr(self, field.name) for field in fields(self))  # Each machine has its own cache.

    @cached_property
    def key(self) -> str:
        return digest(f"{self.files} {self.input}")

    @cached_property
    def is_remote(self) -> bool:
        return is_url(self.files[0].url)

    @cached_property
    def sample(self) -> dict[str, list[Item]]:
        """The latest sample, by the stamp of the items that it is from. Each candidate asks for it again."""
        return {}

    @cached_property
    def copies(self) -> Path | None:
        """The folder for copies of this machine's share of the shards, if they are worth having and there is room."""
        size = int(sharing.node_share() * sum(file.size for file in self.files))
        purpose = "A copy of these compressed shards" if tar.is_compressed(self.files[0]) else ""
        folder = (
            cache.reserved(f"shards-{self.key}", size, self, purpose) if self.is_remote or self.needs_copies else None
        )
        if self.needs_copies and not folder:
            log.warning(
                "The shards have large row groups, each of which is read again for every few items. Raise "
                f"LADLE_CACHE_GB above {cache.amount(size)}, or write them with row groups of 100 rows."
            )
        return folder

    def copy_of(self, file: File) -> Path | None:
        if (copy := self.copies and self.copies / digest(file.url)) and self.needs_copies and not copy.exists():
            with FileLock(copy.with_suffix(".lock")):
                if not copy.exists():
                    Shard.scan(file, self.input, (), self.copies)
        return copy if copy and copy.exists() else None


def dealt(sizes: Array, splits: Sequence[str]) -> Array:
    """Return each shard's start and length among the ranks. Every rank gets shards from all over each split."""
    spans = np.zeros((len(sizes), 2))
    for split in set(splits):
        own = np.flatnonzero(np.array(splits) == split)
        own = own[np.argsort(np.arange(len(own)) * GOLDEN % 1)]
        shares = sizes[own] / sizes[own].sum()
        spans[own] = np.column_stack([shares.cumsum() - shares, shares])
    return spans


class Members(Lazy[Item]):
    """An item is read when it is opened. Those of a slice are read at once, with as few requests as can be.

    `rows` picks some of the items of all shards. With `by_blocks`, ranks share every shard, and not the shards.
    """

    def __init__(
        self, source: Source, shards: Sequence[Shard], rows: Array | None = None, by_blocks: bool = False
    ) -> None:
        self.source, self.shards, self.by_blocks = source, shards, by_blocks
        self._firsts = np.cumsum([0, *map(len, shards)])
        self.rows = np.arange(self._firsts[-1]) if rows is None else rows
        super().__init__(self._member, range(len(self.rows)))

    def __reduce__(self) -> tuple[type["Members"], tuple[object, ...]]:
        is_whole = np.array_equal(self.rows, np.arange(self._firsts[-1]))
        return Members, (self.source, self.shards, None if is_whole else self.rows, self.by_blocks)

    def take(self, rows: Array) -> "Members":
        return Members(self.source, self.shards, self.rows[rows], self.by_blocks)

    @overload
    def __getitem__(self, place: int) -> Item: ...

    @overload
    def __getitem__(self, place: slice) -> list[Item]: ...

    def __getitem__(self, place: int | slice) -> Item | list[Item]:
        if not isinstance(place, slice):
            return self._member(place)
        rows, order = np.unique(self.rows[place], return_inverse=True)
        jobs = [(shard, run, copy) for shard, own in self._by_shard(rows) for copy, run in self._runs(shard, own)]
        is_slow = len(jobs) > 1 and self.source.is_remote and not all(copy for *_, copy in jobs)
        with ThreadPoolExecutor(REQUESTS) as pool:
            members = list(chain.from_iterable((pool.map if is_slow else map)(self._read, jobs)))
        return [members[at] for at in order.tolist()]

    def spread(self, most: int) -> list[Item]:
        """Return some items from all over the data. They come in runs, since each read is a request."""
        if self.stamp not in self.source.sample:
            runs = np.linspace(0, len(self), SAMPLED_RUNS, endpoint=False).astype(int)[:, None]
            rows = np.unique((runs + np.arange(most // SAMPLED_RUNS)).clip(max=len(self) - 1))
            self.source.sample.clear()
            self.source.sample[self.stamp] = self[:] if len(self) <= most else self.take(rows)[:]
        return self.source.sample[self.stamp]

    @cached_property
    def stamp(self) -> str:
        return f"{self.source.key} {digest(self.rows.tobytes())}"

    @cached_property
    def hashes(self) -> Array:
        return np.concatenate([shard.hashes for shard in self.shards], dtype=np.uint64)[self.rows]

    @cached_property
    def block_items(self) -> int:
        first = self.shards[int(np.argmax(np.diff(self._firsts)))]
        if is_parquet(first.file) and not self.source.needs_copies:
            return int((first.offsets == first.offsets[0]).sum())
        return int(np.clip(BLOCK_BYTES * len(first) // (first.ends[-1] + 1), 1, BLOCK_ITEMS))

    @cached_property
    def edges(self) -> Array:
        """A block is some neighbours in one shard, which are read, decoded and kept together. These are its borders."""
        borders = [0, *(np.flatnonzero(np.diff(self._shard_of(self.rows))) + 1), len(self)]
        return np.concatenate([*(np.arange(a, b, self.block_items) for a, b in pairwise(borders)), [len(self)]])

    def blocks_of(self, rows: Array) -> Array:
        return np.searchsorted(self.edges, rows, "right") - 1

    def places(self, rows: Array) -> Array:
        """Return where each item lies among the ranks, from 0 to 1. A rank that keeps to its own reads few shards."""
        shards = self._shard_of(whole := self.rows[rows])
        blocks = (whole - self._firsts[shards]) // self.block_items
        if self.by_blocks:
            return (self._firsts[shards] // self.block_items + shards + blocks) * GOLDEN % 1
        shares = blocks * self.block_items / np.diff(self._firsts)[shards]
        return self.source.spans[shards, 0] + self.source.spans[shards, 1] * shares

    def _shard_of(self, rows: Array) -> Array:
        return np.searchsorted(self._firsts, rows, "right") - 1

    def _by_shard(self, rows: Array) -> Iterator[tuple[Shard, Array]]:
        numbers, starts = np.unique(self._shard_of(rows), return_index=True)
        for number, own in zip(numbers, np.split(rows, starts[1:]), strict=False):
            yield self.shards[number], own - self._firsts[number]

    def _runs(self, shard: Shard, numbers: Array) -> Iterator[tuple[Path | None, Array]]:
        copy = self.source.copy_of(shard.file)
        return ((copy, run) for run in shard.runs(numbers, copy))

    def _read(self, job: tuple[Shard, Array, Path | None]) -> list[Item]:
        shard, run, copy = job
        contents = zip(run.tolist(), shard.read(run, copy), strict=True)
        return [self._described(shard, number, content) for number, content in contents]

    def _member(self, place: int) -> Member:
        shard = self.shards[at := bisect_right(self._firsts, row := self.rows[place]) - 1]
        number = int(row - self._firsts[at])
        return self._described(
            shard, number, lambda: shard.read(np.array([number]), self.source.copy_of(shard.file))[0]
        )

    def _described(self, shard: Shard, number: int, content: bytes | Callable[[], bytes]) -> Member:
        name = f"{shard.file.url}/{shard.keys[number]}"
        return Member(name, self.source.modality, f"{shard.hashes.item(number):016x}", content)
