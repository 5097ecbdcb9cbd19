"""Decode items and apply a function to them, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ladle.console import log, progress
from ladle.data import Array, Codec, Item
from ladle.data.codecs import Decoded
from ladle.data.readers import places, readers
from ladle.data.store import store_key
from ladle.data.store.parallel import chunk_size, in_parallel, slices
from ladle.distributed import sharing
from ladle.errors import counted
from ladle.files import digest
from ladle.inference.chunks import Chunker
from ladle.tensors import Dataset, prepare


class Outputs(NamedTuple):
    """The rows of a `Decoded`, with a function's results. Where there is an error those are NaN, or 0 in integers."""

    rows: Array
    places: Array
    results: Array
    errors: Array

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, kept: Array) -> Self:
        return type(self)(*(column[kept] for column in self))

    @property
    def boxes(self) -> Array:
        return self.places[:, :4].astype(int)

    def box_texts(self) -> Array:
        """For a table: `left top width height`. They are empty where items have no subjects."""
        return np.where(self.errors == "", [" ".join(map(str, box)) for box in self.boxes.tolist()], "")


def stream(
    function: Callable[[Tensor], Tensor],
    items: Sequence[Item],
    codec: Codec,
    apply: Chunker,
    subjects: bool,
    key: str | None = None,
) -> Iterator[Outputs]:
    """Yield a function's results for some items, with a row for each item, or with `subjects` for each of its own.

    A `key` names the function, so that a long job can go on after a stop.
    """
    size = chunk_size(codec)
    parts, cut = slices(len(items), size * max(1, apply.size // size)), 0  # A GPU takes many chunks at once.
    work = partial(_applied, function, items, codec, apply, subjects)
    key = key and digest(f"{key} {store_key(items, codec)} {parts[0]}")
    ranks, where = partial(readers, items), places(items, [part.start for part in parts])
    results = sharing.shared(work, parts, key=key, ranks=ranks, places=where, at_once=passes_at_once(apply))
    with progress("Applying", len(items)) as meter:
        for (outputs, too_long), part in zip(results, parts, strict=True):
            cut += too_long
            yield outputs
            meter.advance(part.stop - part.start)
    if cut:
        log.warning(f"The model takes only the start of {counted(cut, 'input')}, for the rest is too long for it.")


def passes_at_once(apply: Chunker) -> int:
    """Return how many passes a rank is given at a time. A GPU works on one while the next is on its way."""
    return 8 if apply.device.type == "cuda" else 1


def _applied(
    function: Callable[[Tensor], Tensor],
    items: Sequence[Item],
    codec: Codec,
    apply: Chunker,
    subjects: bool,
    parts: Sequence[slice],
) -> Iterator[tuple[Outputs, int]]:
    """Yield each part's outputs, and how many of its items were too long."""
    starts = [range(part.start, part.stop, chunk_size(codec)) for part in parts]

    def decode(start: int) -> tuple[Decoded, int]:
        chunk = items[start : start + chunk_size(codec)]
        decoded = codec.decode_subjects(chunk) if subjects else codec.decode_main(chunk)
        too_long = codec.count_cut([chunk[row] for row in decoded.rows], decoded.errors)
        return decoded._replace(rows=start + decoded.rows), too_long

    def passes() -> Iterator[tuple[tuple[Array, Array, Array, int], Tensor]]:
        chunks = in_parallel(decode, chain.from_iterable(starts))
        for own in starts:
            some, too_long = zip(*islice(chunks, len(own)), strict=True)
            rows, spots, stored, errors = map(np.concatenate, zip(*some, strict=True))
            yield (rows, spots, errors, sum(too_long)), torch.from_numpy(stored)

    for (rows, spots, errors, cut), results in apply.over(lambda batch: function(prepare(codec, batch)), passes()):
        outputs = Outputs(rows, spots, results.numpy(), errors)
        outputs.results[errors != ""] = np.nan if results.is_floating_point() else 0
        yield outputs, cut


def on_stored(
    function: Callable[[Tensor], Tensor], data: Dataset, rows: Array, apply: Chunker, title: str, key: str | None = None
) -> Iterator[Tensor]:
    """Yield a function's results for some decoded items. Their bytes cross to the device, and become floats there.

    A `key` names the function, so that a long job can go on after a stop.
    """
    array, codec, parts = data.store.array, data.codec, [rows[part] for part in slices(len(rows), apply.size)]
    is_decoded = isinstance(array, np.ndarray)

    def work(parts: Sequence[Array]) -> Iterator[Tensor]:
        stored = map(array.__getitem__, parts) if is_decoded else in_parallel(array.__getitem__, parts, 2)
        batches = ((None, torch.from_numpy(part)) for part in stored)
        return (results for _, results in apply.over(lambda batch: function(prepare(codec, batch)), batches))

    key = key and digest(f"{key} {data.store.key} {digest(rows.tobytes())} {apply.size}")
    ranks = None if is_decoded else partial(readers, data.index.to_decode)
    where = places(data.index.to_decode, [part[0] for part in parts])
    with progress(title, len(rows)) as meter:
        for results in sharing.shared(work, parts, key=key, ranks=ranks, places=where, at_once=passes_at_once(apply)):
            yield results
            meter.advance(len(results))
