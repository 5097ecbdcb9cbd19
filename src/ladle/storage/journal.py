"""Keep the finished parts of a long computation in the cache, so that it can go on after a stop."""

import contextlib
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ladle.files import CannotWrite, writing
from ladle.storage import cache

T = TypeVar("T")

# Results are written this often, or as soon as they take this much memory. Quicker work writes nothing.
EVERY_SECONDS, MOST_BYTES = 5.0, 2**27


def resumable(key: str, results_from: Callable[[int], Iterable[T]]) -> Iterator[T]:
    """Yield the results that an unfinished call with this key has left, and then those from that number on."""
    with cache.entry("stores", f"parts-{key}") as entry:
        done = 0
        while (file := entry.folder / f"{done}.pickle").is_file():
            kept = pickle.loads(file.read_bytes())
            done += len(kept)
            yield from map(pickle.loads, kept)
        waiting, size, written_at = list[bytes](), 0, time.monotonic()
        for result in results_from(done):
            waiting.append(pickle.dumps(result))
            size += len(waiting[-1])
            if size > MOST_BYTES or time.monotonic() - written_at >= EVERY_SECONDS:
                with contextlib.suppress(CannotWrite), writing(entry.folder / f"{done}.pickle") as opened:
                    pickle.dump(waiting, opened)
                    entry.resize(entry.size + size)
                done, waiting, size, written_at = done + len(waiting), [], 0, time.monotonic()
            yield result
        shutil.rmtree(entry.folder, ignore_errors=True)
