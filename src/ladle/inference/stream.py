"""Decode items and apply a function to them, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ladle.console import log, progress
from ladle.data import Array, Codec, Item
from ladle.data.codecs import Decoded
from ladle.data.store.decoding import chunk_size, chunked, in_parallel
from ladle.errors import counted
from ladle.inference.chunks import Chunker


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

    def decode(chunk: Sequence[Item]) -> tuple[Decoded, int]:
        decoded = codec.decode_subjects(chunk) if subjects else codec.decode_main(chunk)
        return decoded, codec.count_cut([chunk[row] for row in decoded.rows], decoded.errors)

    done = cut = 0
    with progress("Applying", len(items)) as meter:
        for (rows, places, stored, errors), too_long in in_parallel(decode, chunked(items, chunk_size(codec))):
            results = apply(lambda batch: function(codec.prepare(batch)), torch.from_numpy(stored))
            outputs = Outputs(done + rows, places, results.numpy(), np.array(errors))
            outputs.results[outputs.errors != ""] = np.nan if results.is_floating_point() else 0
            yield outputs
            meter.advance(count := int(rows[-1]) + 1)
            done, cut = done + count, cut + too_long
    if cut:
        log.warning(f"The model takes only the start of {counted(cut, 'input')}, for the rest is too long for it.")
