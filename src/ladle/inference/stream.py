"""Decode items and apply a function to them, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ladle.console import log, progress
from ladle.data import Array, Codec, Item
from ladle.data.codecs import Decoded
from ladle.data.store.parallel import chunk_size, in_parallel
from ladle.errors import counted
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
    function: Callable[[Tensor], Tensor], items: Sequence[Item], codec: Codec, apply: Chunker, subjects: bool
) -> Iterator[Outputs]:
    """With `subjects`, an item gives a row for each of its own. Otherwise it gives one."""
    size, done, cut = chunk_size(codec), 0, 0

    def decode(start: int) -> tuple[Decoded, int]:
        chunk = items[start : start + size]
        decoded = codec.decode_subjects(chunk) if subjects else codec.decode_main(chunk)
        too_long = codec.count_cut([chunk[row] for row in decoded.rows], decoded.errors)
        return decoded._replace(rows=start + decoded.rows), too_long

    def passes() -> Iterator[tuple[Decoded, Tensor]]:
        """Threads decode small chunks, of which a GPU takes many at once."""
        nonlocal cut
        chunks = in_parallel(decode, range(0, len(items), size))
        while some := list(islice(chunks, max(1, apply.size // size))):
            cut += sum(too_long for _, too_long in some)
            rows, places, stored, errors = map(np.concatenate, zip(*(decoded for decoded, _ in some), strict=True))
            yield Decoded(rows, places, stored, errors.tolist()), torch.from_numpy(stored)

    with progress("Applying", len(items)) as meter:
        for (rows, places, _, errors), results in apply.over(lambda batch: function(prepare(codec, batch)), passes()):
            outputs = Outputs(rows, places, results.numpy(), np.array(errors))
            outputs.results[outputs.errors != ""] = np.nan if results.is_floating_point() else 0
            yield outputs
            meter.advance(int(rows[-1]) + 1 - done)
            done = int(rows[-1]) + 1
    if cut:
        log.warning(f"The model takes only the start of {counted(cut, 'input')}, for the rest is too long for it.")


def on_stored(
    function: Callable[[Tensor], Tensor], data: Dataset, rows: Array, apply: Chunker, title: str
) -> Iterator[Tensor]:
    """A function's results for some decoded items. Their bytes cross to the device, and become floats there."""
    parts = np.split(rows, range(apply.size, len(rows), apply.size)) if len(rows) else []
    stored = ((len(part), torch.from_numpy(data.store.array[part])) for part in parts)
    with progress(title, len(rows)) as meter:
        for count, results in apply.over(lambda batch: function(prepare(data.codec, batch)), stored):
            yield results
            meter.advance(count)
