"""A rank on another machine gets the files that it needs from rank 0, so machines need no disk in common."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ladle.distributed import sharing
from ladle.files import cache_dir, writing
from ladle.storage import cache

PIECE_BYTES = 2**26


def is_far() -> bool:
    """Say whether this rank is on another machine than rank 0."""
    return sharing.team is not None and sharing.team.rank >= sharing.team.local_size


def copy_file(theirs: Path, own: Path) -> None:
    assert sharing.team is not None
    with writing(own) as file:
        while piece := sharing.team.ask(partial(_piece, theirs, file.tell())):
            file.write(piece)


def copy_entry(entry: cache.Entry) -> None:
    """Fill an entry of this machine's cache from rank 0's, if it lies only there."""
    if is_far() and sharing.team and not entry.exists() and (files := sharing.team.ask(partial(_files, entry.key))):
        cache.require_room(sum(files.values()), "A copy of the first machine's decoded data")
        with entry.building() as draft:
            for file in files:
                copy_file(file, draft / file.name)


def mapped(
    file: Path, key: str, shape: tuple[int, ...], dtype: np.dtype[np.generic], strides: tuple[int, ...]
) -> NDArray[np.generic]:
    """Return a view of an `.npy` file of rank 0's. Another machine keeps its copy in its cache, under the key."""
    if not is_far():
        return np.ndarray(shape, dtype, np.load(file, mmap_mode="r").ravel("K"), strides=strides)
    with cache.entry("stores", key) as entry:
        copy_entry(entry)
        if not entry.exists():
            cache.require_room(math.prod(shape) * dtype.itemsize, f"A copy of {file}")
            with entry.building() as draft:
                copy_file(file, draft / file.name)
        entry.hold(whole := np.load(entry.folder / file.name, mmap_mode="r"))
        return np.ndarray(shape, dtype, whole.ravel("K"), strides=strides)


def _piece(file: Path, start: int) -> bytes:
    with file.open("rb") as opened:
        opened.seek(start)
        return opened.read(PIECE_BYTES)


def _files(key: str) -> dict[Path, int]:
    entry = cache.Entry(cache_dir("stores") / key)
    return {file: file.stat().st_size for file in entry.folder.iterdir()} if entry.exists() else {}
