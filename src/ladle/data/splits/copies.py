"""Find the items that are copies of each other, also after resizing or encoding again, in nearly linear time."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ladle.data.codecs import Layout
from ladle.data.items import Array

THUMBNAIL_SIDE = 12
BIGRAM_BINS = 251
SKETCH = 32
NEAR = 0.05  # Copies differ by less than this share of their contrast, and of their distance from the average item.
ORDERINGS = 8
WINDOW = 3
BLOCK = 4096  # Items at a time, which bounds the memory.
MOST_COPIES = 20  # Up to this many, or a twentieth of the data, are always taken as copies.
MOST_SHARE = 1 / 3  # Of a class, which needs three splits.
LIKELY = 0.25  # Rows repeat by chance if a new row is this likely to equal one of a table's.


@lru_cache
def _projection(length: int) -> Array:
    return np.random.RandomState(0).normal(0, SKETCH**-0.5, (length, SKETCH)).astype(np.float32)


def _thumbnails(stored: Array) -> Array:
    for axis in (1, 2):
        starts = np.unique(np.arange(THUMBNAIL_SIDE) * stored.shape[axis] // THUMBNAIL_SIDE)
        stored = np.add.reduceat(stored, starts, axis, np.float32)
    return stored.reshape(len(stored), -1, stored.shape[3]).swapaxes(1, 2)


def _bigram_counts(stored: Array) -> Array:
    counts = np.zeros((len(stored), 1, BIGRAM_BINS), np.float32)
    rows, places = np.nonzero(stored)
    pairs = stored[rows, places] + 131 * np.where(places, stored[rows, places - 1], 0)
    np.add.at(counts[:, 0], (rows, pairs % BIGRAM_BINS), 1)
    return counts


# From stored items to N x channels x a few values, which a copy of an item nearly shares.
REDUCTIONS = {"planes": _thumbnails, "tokens": _bigram_counts, "vector": lambda stored: stored[:, None]}


def sketch(stored: Array, layout: Layout) -> Array:
    """Each item's contrast, then a few numbers that keep the distances between items."""
    reduced, count = REDUCTIONS[layout](stored), len(stored)
    flat, contrast = reduced.reshape(count, -1), reduced - reduced.mean(axis=2, keepdims=True)
    projected = np.einsum("nv,vs->ns", flat, _projection(flat.shape[1]))  # Not BLAS, whose threads fight the decoders.
    return np.column_stack([np.linalg.norm(contrast.reshape(count, -1), axis=1), projected]).astype(np.float32)


def near_copies(sketches: Array) -> Array:
    """A number for each item, which its near copies share.

    Items are sorted by the sides of random planes on which they lie, which brings copies next to each other.
    """
    count = len(sketches)
    if not sketches.size:
        return np.arange(count)
    centre, blocks = sketches[:, 1:].mean(axis=0), np.array_split(np.arange(count), count // BLOCK + 1)

    def points(rows: Array) -> Array:
        return sketches[rows, 1:] - centre

    reach = NEAR * np.minimum(sketches[:, 0], np.concatenate([np.linalg.norm(points(rows), axis=1) for rows in blocks]))
    random, links = np.random.RandomState(0), [np.zeros((2, 0), int)]
    for _ in range(ORDERINGS):
        planes = random.normal(size=(SKETCH, 64)).astype(np.float32)
        sides = np.concatenate([np.packbits(points(rows) @ planes > 0, axis=1) for rows in blocks])
        order = np.argsort(sides.view(">u8")[:, 0], kind="stable")
        for start in range(0, count, BLOCK):
            rows = order[start : start + BLOCK + WINDOW]  # It overlaps the next block, so that no pair is missed.
            own, limits = points(rows), reach[rows]
            for gap in range(1, WINDOW + 1):
                near = np.linalg.norm(own[:-gap] - own[gap:], axis=1) < np.minimum(limits[:-gap], limits[gap:])
                links.append(np.stack([rows[:-gap][near], rows[gap:][near]]))
    return components(count, np.hstack(links))


def is_oversized(sizes: Array, count: int) -> Array:
    return sizes > max(MOST_COPIES, count / 20)


def are_lookalikes(sets: Array, labels: Array) -> Array:
    """Whether each item's set is so much of a class that it cannot be kept in one split, as with a fixed camera."""
    _, label_of, label_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    pair_of, pair_sizes = np.unique(sets * len(label_sizes) + label_of, return_inverse=True, return_counts=True)[1:]
    fills_its_class = (pair_sizes[pair_of] > MOST_COPIES) & (pair_sizes[pair_of] > MOST_SHARE * label_sizes[label_of])
    sizes = np.bincount(sets)[sets]
    return is_oversized(sizes, len(sets)) & (np.isin(sets, sets[fills_its_class]) | (sizes > MOST_SHARE * len(sets)))


def are_observations(hashes: Array, labels: Array, values: Array | None) -> Array:
    """Tell for each item whether it is an observation of its own, even if other items have an equal input.

    In a table, of which `values` are some rows, that holds for equal inputs with different labels. It holds for all
    rows if the columns have so few values that rows are equal by chance. Other items have to repeat very often too.
    """
    _, set_of, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    is_repetitive = len(sizes) <= len(hashes) / MOST_COPIES
    if values is None and not is_repetitive:
        return np.zeros(len(hashes), bool)
    if values is not None:
        agreements = (np.square(np.unique(own, return_counts=True)[1] / len(own)).sum() for own in values.T)
        if is_repetitive or len(sizes) * math.prod(agreements) >= LIKELY:
            return np.ones(len(hashes), bool)
    rows = np.flatnonzero((sizes[set_of] > 1) & (labels != ""))
    pairs = set(zip(set_of[rows].tolist(), labels[rows].tolist(), strict=True))
    return np.bincount([own for own, _ in pairs], minlength=len(sizes))[set_of] > 1


def joined(*keys: Sequence[object] | Array) -> Array:
    """A number for each item, shared by all that have any key in common. An empty key joins nothing."""
    links = []
    for values in map(np.asarray, keys):
        _, first, which = np.unique(values, return_index=True, return_inverse=True)
        rows = np.flatnonzero((values != "") & (first[which] != np.arange(len(values))))
        links.append(np.stack([rows, first[which[rows]]]))
    return components(len(keys[0]), np.hstack(links))


def components(count: int, links: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(links.shape[1]), tuple(links)), (count, count)), directed=False)[1]


def sets_of(numbers: Array, rows: Array) -> list[Array]:
    """The sets of two or more among some rows."""
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    rows = rows[np.bincount(numbers[rows], minlength=len(numbers))[numbers[rows]] > 1]
    return np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1) if len(rows) else []
