"""Decode items and apply a function to them, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np

from ladle.console import log, progress
from ladle.data import Array, Codec, Index, Item
from ladle.data.codecs import Decoded
from ladle.data.readers import places, readers
from ladle.data.store import store_key
from ladle.data.store.parallel import chunk_size, in_parallel, slices
from ladle.distributed import sharing
from ladle.errors import LadleError, counted
from ladle.files import digest
from ladle.runtime.engine import Engine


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
    engine: Engine, function: str, items: Sequence[Item], codec: Codec, subjects: bool, key: str | None = None
) -> Iterator[Outputs]:
    """Yield a function's results for some items, with a row for each item, or with `subjects` for each of its own.

    A `key` names the function, so that a long job can go on after a stop.
    """
    size = chunk_size(codec)
    parts, cut = slices(len(items), size * max(1, engine.size // size)), 0  # A GPU takes many chunks at once.
    work = partial(_applied, engine, function, items, codec, subjects)
    key = key and digest(f"{key} {store_key(items, codec)} {parts[0]}")
    ranks, where = partial(readers, items), places(items, [part.start for part in parts])
    results = sharing.shared(work, parts, key=key, ranks=ranks, places=where, at_once=engine.passes_at_once)
    with progress("Applying", len(items)) as meter:
        for (outputs, too_long), part in zip(results, parts, strict=True):
            cut += too_long
            yield outputs
            meter.advance(part.stop - part.start)
    if cut:
        log.warning(f"The model takes only the start of {counted(cut, 'input')}, for the rest is too long for it.")
        if codec.modality == "text":
            log.info("A .txt file is one input. For an answer to each of its lines, name it .tsv.")


def without_errors(chunks: Iterable[Outputs], index: Index) -> Outputs:
    """Join all results, or raise at the first input that cannot be read."""
    parts = []
    for chunk in chunks:
        for row, error in zip(chunk.rows, chunk.errors, strict=True):
            if error:
                raise LadleError(f"Cannot read input {index.names[row]}: {error}.")
        parts.append(chunk)
    return Outputs.joined(parts)


def _applied(
    engine: Engine, function: str, items: Sequence[Item], codec: Codec, subjects: bool, parts: Sequence[slice]
) -> Iterator[tuple[Outputs, int]]:
    """Yield each part's outputs, and how many of its items were too long."""
    starts = [range(part.start, part.stop, chunk_size(codec)) for part in parts]

    def decode(start: int) -> tuple[Decoded, int]:
        chunk = items[start : start + chunk_size(codec)]
        decoded = codec.decode_subjects(chunk) if subjects else codec.decode_main(chunk)
        too_long = codec.count_cut([chunk[row] for row in decoded.rows], decoded.errors)
        return decoded._replace(rows=start + decoded.rows), too_long

    def passes() -> Iterator[tuple[tuple[Array, Array, Array, int], list[Array]]]:
        chunks = in_parallel(decode, chain.from_iterable(starts))
        for own in starts:
            some, too_long = zip(*islice(chunks, len(own)), strict=True)
            rows, spots, stored, errors = map(np.concatenate, zip(*some, strict=True))
            yield (rows, spots, errors, sum(too_long)), [stored]

    for (rows, spots, errors, cut), results in engine.over(function, passes()):
        results[errors != ""] = np.nan if results.dtype.kind == "f" else 0
        yield Outputs(rows, spots, results, errors), cut
