"""Items decoded once into one memory-mapped array in the cache."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ladle.console import progress
from ladle.data.decoding import chunk_size, chunked, decode_chunk, in_parallel
from ladle.data.items import Array, Item, content_hash, stamp
from ladle.data.spec import Spec
from ladle.errors import LadleError
from ladle.files import cache_dir, clear_partial, digest, read_json, staged, write_json, writing

DECODER = 1  # Raise this when any item would decode to other values, so that older stores are not used.


@dataclass(frozen=True)
class Store:
    key: str
    array: Array
    hashes: list[str]  # Of each item's content.
    errors: dict[int, str]  # Why an item could not be decoded, by its row.


def open_store(items: Sequence[Item], spec: Spec) -> Store:
    key = digest("\n".join([json.dumps([DECODER, spec.decoding()]), *map(stamp, items)]))

    def decode(chunk: Sequence[Item]) -> tuple[Array, list[str], list[str]]:
        return *decode_chunk(spec, chunk), [content_hash(item) for item in chunk]

    def blocks(notes: dict[str, Any]) -> Iterator[Array]:
        notes.update(errors=[], hashes=[])
        for decoded, errors, hashes in in_parallel(decode, chunked(items, chunk_size(spec))):
            notes["errors"] += errors
            notes["hashes"] += hashes
            yield decoded

    array, notes = cached_array(key, "Decoding", len(items), blocks)
    return Store(key, array, notes["hashes"], {row: error for row, error in enumerate(notes["errors"]) if error})


def cached_array(
    key: str, title: str, length: int, make: Callable[[dict[str, Any]], Iterable[Array]]
) -> tuple[Array, dict[str, Any]]:
    """The array and notes kept under a key. If there are none, `make` yields the rows in blocks and fills the notes.

    Processes that want the same key wait for the one that builds it.
    """
    folder = cache_dir("stores") / key
    with FileLock(folder.with_suffix(".lock")):
        try:
            return _read(folder)
        except (OSError, ValueError, EOFError, LadleError):
            pass  # It is missing or damaged.
        clear_partial(folder.parent, key)
        notes: dict[str, Any] = {}
        with staged(folder) as draft:
            write_rows(draft / "rows.npy", title, length, make(notes))
            write_json(draft / "notes.json", notes)
        return _read(folder)


def _read(folder: Path) -> tuple[Array, dict[str, Any]]:
    return np.asarray(np.load(folder / "rows.npy", mmap_mode="r")), read_json(folder / "notes.json")


def write_rows(path: Path, title: str, length: int, blocks: Iterable[Array]) -> None:
    # Plain writes, since a full disk kills a process that writes through a memory map.
    with writing(path) as file, progress(title, length) as meter:
        for block in blocks:
            if not meter.done:
                header = {"descr": block.dtype.str, "fortran_order": False, "shape": (length, *block.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(block.tobytes())
            meter.advance(len(block))
