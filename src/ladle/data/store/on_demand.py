"""Stand-ins for the stored array, which decode rows when they are wanted."""

import contextlib
import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Semaphore

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec
from ladle.data.items import Array, Item
from ladle.data.lazy import taken
from ladle.data.shards.members import Members
from ladle.data.store.parallel import WORKERS, chunk_size, in_parallel, slices
from ladle.distributed import sharing
from ladle.errors import RunFailed
from ladle.files import CannotWrite, staged
from ladle.storage import cache
from ladle.storage.remote import REQUESTS

# More threads than these may wait for a server, but would only fight for the cores, or over small items for the GIL.
_decoding, _decoding_small, SMALL_VALUES = Semaphore(WORKERS), Semaphore(1), 3 * 64 * 64


@dataclass(frozen=True)
class DecodeOnDemand:
    """It is indexed like the stored array. `errors` are of the items that are known to be unreadable."""

    items: Sequence[Item]
    codec: Codec
    errors: dict[int, str]

    def __getitem__(self, rows: Array) -> Array:
        size = min(chunk_size(self.codec), -(-len(rows) // WORKERS)) or 1
        parts = [rows[part] for part in slices(len(rows), size)]
        return np.concatenate([self.codec.blank()[None][:0], *in_parallel(self._decode, parts)])

    def _decode(self, rows: Array) -> Array:
        items = taken(self.items, rows)[:]
        with _decoding if math.prod(self.codec.shape) > SMALL_VALUES else _decoding_small:
            decoded, errors = self.codec.decode_all(items)
        for row, item, error in zip(rows.tolist(), items, errors, strict=True):
            if error and row not in self.errors:
                self._on_new_error(row, item, error)
        return decoded

    def _on_new_error(self, row: int, item: Item, error: str) -> None:
        raise RunFailed(f"{item} can no longer be read: {error}.")


@dataclass(frozen=True)
class Blocks(DecodeOnDemand):
    """The items of shards are decoded a block at a time, and kept in the cache if this machine's share fits there."""

    items: Members
    key: str

    def __reduce__(self) -> tuple[type["Blocks"], tuple[object, ...]]:
        return Blocks, (self.items, self.codec, self.errors, self.key)

    @property
    def size(self) -> int:
        return int(sharing.node_share() * len(self.items) * self.codec.blank().nbytes)

    @cached_property
    def folder(self) -> Path | None:
        return cache.reserved(f"blocks-{self.key}", self.size, self)

    @cached_property
    def _held(self) -> dict[int, Future[Array]]:
        return {}

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(REQUESTS if self.items.source.is_remote else WORKERS)

    def hold(self, rows: Array) -> None:
        """Have the blocks of these rows in memory, and no others. Those that are needed first are fetched first."""
        held, wanted = self._held, dict.fromkeys(self.items.blocks_of(rows).tolist())
        for block in held.keys() - wanted:
            held.pop(block).cancel()
        held.update({block: self._threads.submit(self._block, block) for block in wanted if block not in held})

    def __getitem__(self, rows: Array) -> Array:
        blank, blocks = self.codec.blank(), self.items.blocks_of(rows)
        found, edges, order = np.empty((len(rows), *blank.shape), blank.dtype), self.items.edges, blocks.argsort()
        numbers, starts = np.unique(blocks[order], return_index=True)
        waiting, single = [], [order[:0]]
        for block, at in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
            if future := self._held.get(block):
                waiting.append((block, at, future))
            elif (kept := self._kept(block)) is not None:
                found[at] = kept[rows[at] - edges[block]]
            elif 2 * len(at) >= edges[block + 1] - edges[block]:
                waiting.append((block, at, self._threads.submit(self._block, block)))
            else:  # A few items are not worth their whole block.
                single.append(at)
        if len(at := np.concatenate(single)):
            found[at] = super().__getitem__(rows[at])
        for block, at, future in waiting:
            found[at] = future.result()[rows[at] - edges[block]]
        return found

    def keep(self, block: int, decoded: Array) -> None:
        """A power cut may leave the file short, and then it is not used."""
        if self.folder:
            with contextlib.suppress(CannotWrite), staged(self.folder / str(block)) as draft:
                draft.write_bytes(decoded.tobytes())

    def _kept(self, block: int) -> Array | None:
        blank, count = self.codec.blank(), int(self.items.edges[block + 1] - self.items.edges[block])
        with contextlib.suppress(OSError, ValueError):
            if self.folder:
                return np.memmap(f"{self.folder}/{block}", blank.dtype, "r", shape=(count, *blank.shape))
        return None

    def _block(self, block: int) -> Array:
        if (kept := self._kept(block)) is not None:
            return np.array(kept)
        self.keep(block, decoded := self._decode(np.arange(*self.items.edges[block : block + 2])))
        return decoded

    def _on_new_error(self, row: int, item: Item, error: str) -> None:
        """Too many items to decode beforehand always have a few bad ones, which must not end a long run."""
        self.errors[row] = error
        log.error(f"Warning: {item} cannot be read ({error}), so the net sees a blank in its place.")
