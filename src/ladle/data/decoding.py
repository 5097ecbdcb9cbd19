"""Decode items in parallel, in order, and only a little ahead of whoever uses them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ladle.data.items import Array, BadItem, Item
from ladle.data.spec import Spec

A = TypeVar("A")
B = TypeVar("B")

CHUNK_VALUES = 2**20
CHUNK_ITEMS = 256


def chunk_size(spec: Spec) -> int:
    return int(np.clip(CHUNK_VALUES // np.prod(spec.shape), 1, CHUNK_ITEMS))


def chunked(things: Sequence[A], size: int) -> Iterator[Sequence[A]]:
    return (things[start : start + size] for start in range(0, len(things), size))


def decode_chunk(spec: Spec, items: Sequence[Item]) -> tuple[Array, list[str]]:
    """The decoded items, and for each an error, which is empty where it decoded. One that did not is all zeros."""
    decoded, errors = np.repeat(spec.blank()[None], len(items), axis=0), [""] * len(items)
    for position, item in enumerate(items):
        try:
            decoded[position] = spec.decode(item)
        except BadItem as error:
            errors[position] = str(error) or "it cannot be decoded"
    return decoded, errors


def in_parallel(work: Callable[[A], B], jobs: Iterable[A]) -> Iterator[B]:
    """Like `map`. Threads are enough, because decoders release the GIL."""
    workers = min(16, os.cpu_count() or 1)
    pending: deque[Future[B]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
