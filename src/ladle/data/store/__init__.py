"""Items decoded once into one memory-mapped array in the cache, or as they are needed where that would not fit."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from ladle.console import log, progress
from ladle.data.codecs import Codec
from ladle.data.hashes import digest_of_parts
from ladle.data.items import Array, Item, Row, TableRow, content_hash, stamp
from ladle.data.lazy import Lazy
from ladle.data.readers import are_files, readers
from ladle.data.splits.copies import near_copies, sketch
from ladle.data.store.parallel import WORKERS, chunk_size, chunked, in_parallel, slices
from ladle.distributed import copies, sharing
from ladle.errors import LadleError, RunFailed
from ladle.files import Json, digest, read_json, write_json, writing
from ladle.storage import cache

# Raise this when any item would decode to other values, so that older stores are not used. Saved models depend on
# those values too: they need a new `FORMAT`, and their old way of decoding as a field of the codec.
DECODER = 1
MOST_RETRIED = 50
UNUSABLE = (OSError, ValueError, EOFError, KeyError, LadleError)  # An entry that is missing or damaged.


@dataclass(frozen=True)
class DecodeOnDemand:
    """Indexed like the stored array, but decodes the rows on demand."""

    items: Sequence[Item]
    codec: Codec
    errors: dict[int, str]

    def __getitem__(self, rows: Array) -> Array:
        size = min(chunk_size(self.codec), -(-len(rows) // WORKERS)) or 1
        return np.concatenate([self.codec.blank()[None][:0], *in_parallel(self._decode, chunked(rows.tolist(), size))])

    def _decode(self, rows: Sequence[int]) -> Array:
        decoded, errors = self.codec.decode_all([self.items[row] for row in rows])
        for row, error in zip(rows, errors, strict=True):
            if error and row not in self.errors:
                raise RunFailed(f"{self.items[row]} can no longer be read: {error}.")
        return decoded


@dataclass(frozen=True)
class Store:
    key: str
    array: Array | DecodeOnDemand
    hashes: Sequence[str]  # Of each item's content.
    errors: dict[int, str]  # Why an item could not be decoded, by its row.
    cut: int  # How many items are longer than the codec takes.
    sketches: Array  # By which near copies are found.

    @cached_property
    def near_copies(self) -> Array:
        return near_copies(self.sketches)


def store_key(items: Sequence[Item], codec: Codec) -> str:
    stamps = (f"\n{digest(stamp(item))}" for item in items)
    return digest_of_parts(chain([json.dumps([DECODER, codec.decode_settings()])], stamps))


def open_store(items: Sequence[Item], codec: Codec) -> Store:
    key = store_key(items, codec)
    size = len(items) * codec.blank().nbytes
    with cache.entry("stores", key) as entry:
        store = None
        copies.copy_entry(entry)
        with contextlib.suppress(*UNUSABLE):
            store = _read(entry, items, codec)
        fits = (store is not None and not isinstance(store.array, DecodeOnDemand)) or cache.make_room(size)
        if fits:
            log.info(f"The decoded data takes {cache.amount(size)} in {entry.folder}")
        else:
            log.warning(
                f"The decoded data would take {cache.amount(size)}, more than the disk or LADLE_CACHE_GB has room "
                f"for in {entry.folder.parent}. It is decoded as it goes, which is slower and gives the same results."
            )
        if store is None or (fits and isinstance(store.array, DecodeOnDemand)):
            with entry.building() as draft:
                _decode_into(draft, items, codec, fits, key if cache.free_bytes() > 2 * size * fits else None)
            store = _read(entry, items, codec)
        entry.hold(store.array)
        return store


def _decoded(
    items: Sequence[Item], codec: Codec, keep: bool, parts: Sequence[slice]
) -> Iterator[tuple[dict[str, Array], Sequence[str], int]]:
    """Yield for each part its arrays, its items' errors, and how many of them are cut."""

    def decode(part: slice) -> tuple[dict[str, Array], Sequence[str], int]:
        decoded, errors = codec.decode_all(chunk := items[part])
        # Rows of an array are often similar without being copies, so only equal ones count.
        sketches = (
            np.zeros((len(chunk), 0), np.float32)
            if isinstance(items[0], Row | TableRow)
            else sketch(decoded, codec.layout)
        )
        arrays = {"sketches": sketches, "hashes": np.array([content_hash(item) for item in chunk], "S16")}
        return arrays | ({"rows": decoded} if keep else {}), errors, codec.count_cut(chunk, errors)

    return in_parallel(decode, parts)


def _decode_into(folder: Path, items: Sequence[Item], codec: Codec, keep: bool, key: str | None) -> None:
    """With a `key`, the parts are kept until all are done, which takes as much room again."""
    work, parts = partial(_decoded, items, codec, keep), slices(len(items), chunk_size(codec))
    if are_files(items):
        key = key and f"{key}{keep:d}"
        results = sharing.shared(work, parts, key=key, ranks=partial(readers, items), at_once=2 * WORKERS)
    else:
        results = work(parts)
    notes: Json = {"kept": keep, "errors": {}, "cut": 0}
    names, done = ("sketches", "hashes", "rows") if keep else ("sketches", "hashes"), 0
    with contextlib.ExitStack() as stack, progress("Decoding", len(items)) as meter:
        files = {name: stack.enter_context(writing(folder / f"{name}.npy")) for name in names}
        for blocks, errors, cut in results:
            for name, file in files.items():
                _append(file, len(items), blocks[name])
            notes["errors"] |= {row: error for row, error in enumerate(errors, done) if error}
            notes["cut"] += cut
            done += len(errors)
            meter.advance(len(errors))
    write_json(folder / "notes.json", notes)


def _read(entry: cache.Entry, items: Sequence[Item], codec: Codec) -> Store:
    if not entry.exists():
        raise FileNotFoundError(entry.folder)
    hashes, notes = _mapped(entry.folder, "hashes"), read_json(entry.folder / "notes.json")
    errors = {int(row): error for row, error in dict(notes["errors"]).items()}
    if errors and not all(codec.decode_all([items[row] for row in list(errors)[:MOST_RETRIED]])[1]):
        raise FileNotFoundError(entry.folder)  # A decoder has been installed since, or a drive is back.
    array = _mapped(entry.folder) if notes["kept"] else DecodeOnDemand(items, codec, errors)
    as_text = Lazy(lambda row: hashes.item(row).decode(), range(len(hashes)))
    return Store(entry.folder.name, array, as_text, errors, notes["cut"], _mapped(entry.folder, "sketches"))


def _mapped(folder: Path, name: str = "rows") -> Array:
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def cached_rows(key: str, length: int, size: int, blocks: Callable[[], Iterable[Array]]) -> Array:
    """The array kept under a key. If there is none, `blocks` yields its rows, which take `size` bytes in all."""
    with cache.entry("stores", key) as entry:
        copies.copy_entry(entry)
        try:
            entry.hold(array := _mapped(entry.folder))
        except UNUSABLE:
            cache.require_room(size, "Keeping the features")
            with entry.building() as draft:
                write_rows(draft / "rows.npy", length, blocks())
            entry.hold(array := _mapped(entry.folder))
        return array


def write_rows(path: Path, length: int, blocks: Iterable[Array]) -> None:
    with writing(path) as file:
        for block in blocks:
            _append(file, length, block)


def _append(file: IO[bytes], length: int, block: Array) -> None:
    """Add rows to an `.npy` file that will have `length` of them."""
    # Plain writes, since a full disk kills a process that writes through a memory map.
    if not file.tell():
        header = {"descr": block.dtype.str, "fortran_order": False, "shape": (length, *block.shape[1:])}
        np.lib.format.write_array_header_1_0(file, header)
    file.write(block.tobytes())
