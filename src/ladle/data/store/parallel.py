"""Decode items in parallel, in order, and only a little ahead of whoever uses them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ladle.data.codecs import Codec

A = TypeVar("A")
B = TypeVar("B")

CHUNK_VALUES = 2**20
CHUNK_ITEMS = 256
WORKERS = min(16, os.cpu_count() or 1)


def chunk_size(codec: Codec) -> int:
    return int(np.clip(CHUNK_VALUES // np.prod(codec.shape), 1, CHUNK_ITEMS))


def chunked(things: Sequence[A], size: int) -> Iterator[Sequence[A]]:
    return (things[start : start + size] for start in range(0, len(things), size))


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(length, start + size)) for start in range(0, length, size)]


def in_parallel(work: Callable[[A], B], jobs: Iterable[A], threads: int = WORKERS) -> Iterator[B]:
    """Like `map`. Threads are enough, because decoders release the GIL."""
    pending: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
