"""Hashes of many items, worked out without holding a string for each."""

import hashlib
import heapq
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ladle.data.items import Array
from ladle.data.lazy import Lazy

SORTED_AT_ONCE = 2**15


class Hashes(Lazy[str]):
    def __init__(self, numbers: Array) -> None:
        self.numbers = numbers
        super().__init__(lambda row: f"{numbers.item(row):016x}", range(len(numbers)))


def digest_of_parts(parts: Iterable[str]) -> str:
    """The same as `digest("".join(parts))`."""
    content = hashlib.sha256()
    for part in parts:
        content.update(part.encode(errors="surrogatepass"))
    return content.hexdigest()[:16]


def as_numbers(hashes: Iterable[str]) -> Array:
    """The empty hash, of a file that cannot be opened, is 0."""
    if isinstance(hashes, Hashes):
        return hashes.numbers
    return np.fromiter((int(own or "0", 16) for own in hashes), np.uint64)


def fingerprint_of(names: Sequence[str], labels: Sequence[str], hashes: Sequence[str]) -> str:
    """The same as `digest(repr(sorted(zip(names, labels, hashes))))`, which is what runs have recorded."""

    def entry(row: int) -> tuple[str, str, str]:
        return names[row], labels[row], hashes[row]

    rows = range(len(names))
    blocks = [array("q", sorted(rows[start : start + SORTED_AT_ONCE], key=entry)) for start in rows[::SORTED_AT_ONCE]]
    entries = heapq.merge(*(map(entry, block) for block in blocks))
    texts = (f", {one!r}" if place else repr(one) for place, one in enumerate(entries))
    return digest_of_parts(chain("[", texts, "]"))


def is_repeated(values: Array) -> Array:
    """Whether each value comes more than once."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which] > 1
