"""Items decoded once into one memory-mapped array in the cache, or as they are needed where that would not fit."""

import contextlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import IO

import numpy as np

from ladle.console import log, progress
from ladle.data.codecs import Codec
from ladle.data.hashes import Hashes, digest_of_parts
from ladle.data.index import SAMPLE_SIZE
from ladle.data.items import Array, Item, Row, TableRow, content_hash, stamp
from ladle.data.lazy import Lazy
from ladle.data.readers import are_files, places, readers
from ladle.data.shards.members import Members
from ladle.data.splits.copies import near_copies, sketch
from ladle.data.store.on_demand import Blocks, DecodeOnDemand
from ladle.data.store.parallel import WORKERS, chunk_size, in_parallel, slices
from ladle.distributed import copies, sharing
from ladle.errors import LadleError
from ladle.files import Json, digest, read_json, write_json, writing
from ladle.storage import cache
from ladle.storage.remote import REQUESTS

# Raise this when any item would decode to other values, so that older stores are not used. Saved models depend on
# those values too: they need a new `FORMAT`, and their old way of decoding as a field of the codec.
DECODER = 1
MOST_RETRIED = 50
MOST_UNREADABLE = 0.2
MOST_SURVEYED = 50_000  # More items in shards are not decoded before training.
UNUSABLE = (OSError, ValueError, EOFError, KeyError, LadleError)  # An entry that is missing or damaged.

Part = tuple[dict[str, Array], Sequence[str], int]  # Some items' arrays, their errors, and how many of them are cut.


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
    stamps = [items.stamp] if isinstance(items, Members) else (f"\n{digest(stamp(item))}" for item in items)
    return digest_of_parts(chain([json.dumps([DECODER, codec.decode_settings()])], stamps))


def open_store(items: Sequence[Item], codec: Codec) -> Store:
    key = store_key(items, codec)
    if isinstance(items, Members):
        return _of_shards(Blocks(items, codec, {}, key))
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
                # Until all parts are done they are kept too, which takes as much room again.
                name = f"{key}{fits:d}" if cache.free_bytes() > 2 * size * fits else None
                _write(
                    draft, len(items), fits, _decoded(items, codec, slices(len(items), chunk_size(codec)), fits, name)
                )
            store = _read(entry, items, codec)
        entry.hold(store.array)
        return store


def _of_shards(blocks: Blocks) -> Store:
    """Return the store of items in shards. Each machine keeps the blocks that its own ranks decode."""
    items, codec, hashes = blocks.items, blocks.codec, Hashes(blocks.items.hashes)
    if not blocks.folder:
        log.info(f"The decoded data would take {cache.amount(blocks.size)}, more than the cache has. It is streamed.")
    if len(items) > MOST_SURVEYED:
        log.info("So many items are decoded only as they are needed. Of copies, only exact ones are found.")
        errors = list(filter(None, codec.decode_all(sample := items.spread(SAMPLE_SIZE)[::10])[1]))
        if len(errors) > MOST_UNREADABLE * len(sample):
            raise LadleError(f"Over a fifth of the items in the shards cannot be read: {errors[0]}.")
        return Store(blocks.key, blocks, hashes, {}, 0, np.zeros((len(items), 0), np.float32))
    with cache.entry("stores", blocks.key) as entry:
        copies.copy_entry(entry)
        try:
            store = _read(entry, items, codec)
        except UNUSABLE:
            parts = list(starmap(slice, pairwise(items.edges.tolist())))
            with entry.building() as draft:
                _write(draft, len(items), False, _decoded(items, codec, parts, False, blocks.key, blocks))
            store = _read(entry, items, codec)
        entry.hold(blocks)
    blocks.errors.update(store.errors)
    return replace(store, array=blocks, hashes=hashes)


def _decoded(
    items: Sequence[Item], codec: Codec, parts: list[slice], keep: bool, key: str | None, blocks: Blocks | None = None
) -> Iterable[Part]:
    """Decode the parts, on all ranks that can read them. With `blocks`, each part is one, and is kept there."""

    def decode(part: slice) -> Part:
        decoded, errors = codec.decode_all(chunk := items[part])
        if blocks:
            blocks.keep(int(blocks.items.blocks_of(np.array(part.start))), decoded)
        # Rows of an array are often similar without being copies, so only equal ones count.
        sketches = (
            np.zeros((len(chunk), 0), np.float32)
            if isinstance(chunk[0], Row | TableRow)
            else sketch(decoded, codec.layout)
        )
        arrays = {"sketches": sketches, "hashes": np.array([content_hash(item) for item in chunk], "S16")}
        return arrays | ({"rows": decoded} if keep else {}), errors, codec.count_cut(chunk, errors)

    work = partial(in_parallel, decode, threads=REQUESTS if blocks and blocks.items.source.is_remote else WORKERS)
    if not are_files(items):
        return work(parts)
    where = places(items, [part.start for part in parts])
    return sharing.shared(work, parts, key=key, ranks=partial(readers, items), places=where, at_once=2 * WORKERS)


def _write(folder: Path, length: int, keep: bool, results: Iterable[Part]) -> None:
    notes: Json = {"kept": keep, "errors": {}, "cut": 0}
    names, done = ("sketches", "hashes", "rows") if keep else ("sketches", "hashes"), 0
    with contextlib.ExitStack() as stack, progress("Decoding", length) as meter:
        files = {name: stack.enter_context(writing(folder / f"{name}.npy")) for name in names}
        for blocks, errors, cut in results:
            for name, file in files.items():
                _append(file, length, blocks[name])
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
