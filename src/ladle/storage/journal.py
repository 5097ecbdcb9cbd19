"""Keep the finished parts of a long computation in the cache, so that it can go on after a stop."""

import contextlib
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ladle.errors import LadleError
from ladle.files import CannotWrite, cache_dir, writing
from ladle.storage import cache

T = TypeVar("T")

# Results are written this often, or as soon as they take this much memory. Quicker work writes nothing.
EVERY_SECONDS, MOST_BYTES = 5.0, 2**27


def resumable(key: str, results_from: Callable[[int], Iterable[T]]) -> Iterator[T]:
    """Yield the results that an unfinished call with this key has left, and then those from that number on.

    Nothing is kept from the first result on that is an error or None, since that may come out otherwise next time.
    """
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(
                (entry := cache.Entry(cache_dir("stores") / f"parts-{key}")).lock.acquire(blocking=False)
            )
        except (OSError, LadleError):  # The same work is under way elsewhere, or there is no cache to write to.
            yield from results_from(0)
            return
        done, is_sound = 0, True
        while (file := entry.folder / f"{done}.pickle").is_file():
            kept = pickle.loads(file.read_bytes())
            done += len(kept)
            yield from map(pickle.loads, kept)
        waiting, size, written_at = list[bytes](), 0, time.monotonic()
        for result in results_from(done):
            if is_sound := is_sound and not isinstance(result, Exception | None):
                waiting.append(pickle.dumps(result))
                size += len(waiting[-1])
            if waiting and (size > MOST_BYTES or time.monotonic() - written_at >= EVERY_SECONDS):
                with contextlib.suppress(CannotWrite), writing(entry.folder / f"{done}.pickle") as opened:
                    pickle.dump(waiting, opened)
                    entry.resize(entry.size + size)
                done, waiting, size, written_at = done + len(waiting), [], 0, time.monotonic()
            yield result
        shutil.rmtree(entry.folder, ignore_errors=True)
