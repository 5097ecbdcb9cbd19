"""Group embeddings by identity, with no count given.

It is average linkage along the nearest neighbours. The mean cosine between two groups is the product of their mean
embeddings, so memory holds little but the embeddings themselves.
"""

from collections.abc import Iterator

import numpy as np
import torch

from ladle.console import progress
from ladle.data import Array

ALONE = -1
MOST_ITEMS = 250_000  # Every item is compared with every other.
NEIGHBOURS = 8
MOST_SIMILARITIES = 2**24  # At a time.


def find_groups(embeddings: Array, threshold: float) -> Array:
    """Each item's group, numbered from the largest, or `ALONE`. Groups join at a mean cosine of `threshold`."""
    sums, sizes, group_of = embeddings.astype(np.float32), np.ones(len(embeddings)), np.arange(len(embeddings))
    active = group_of.copy()
    while len(active) > 1:
        leader, neighbours = np.arange(len(sums)), active[_neighbours(sums[active] / sizes[active, None], threshold)]
        for pair in neighbours.tolist():
            a, b = (_root(leader, one) for one in pair)
            if a != b and sums[a] @ sums[b] >= threshold * sizes[a] * sizes[b]:
                sums[a], sizes[a], leader[b] = sums[a] + sums[b], sizes[a] + sizes[b], a
        if (leader == np.arange(len(leader))).all():
            break
        roots = np.array([_root(leader, one) for one in range(len(leader))])
        group_of, active = roots[group_of], np.unique(roots[neighbours])  # What had no neighbour will never have one.

    # A group's later members can move it away from an early one.
    others = sizes[group_of] - 1
    belongs = (others > 0) & (np.einsum("ij,ij->i", embeddings, sums[group_of]) - 1 >= threshold * others)
    return _numbered(np.where(belongs, group_of, ALONE))


def _neighbours(means: Array, threshold: float) -> Array:
    """Pairs of near neighbours that reach the threshold, the most similar first."""
    similarity, a, b = map(torch.cat, zip(*_nearest(torch.from_numpy(means).float(), threshold), strict=True))
    return torch.stack([a, b], dim=1)[similarity.argsort(descending=True, stable=True)].numpy()


def _nearest(means: torch.Tensor, threshold: float) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    with progress("Comparing", len(means)) as meter:
        for rows in torch.arange(len(means)).split(max(1, MOST_SIMILARITIES // len(means))):
            similarity = means[rows] @ means.T
            similarity[torch.arange(len(rows)), rows] = -2
            values, others = similarity.topk(min(NEIGHBOURS, len(means)))
            near = values >= threshold
            yield values[near], rows[near.nonzero()[:, 0]], others[near]
            meter.advance(len(rows))


def _root(leader: Array, group: int) -> int:
    while leader[group] != group:
        leader[group] = leader[leader[group]]  # This keeps the paths short.
        group = leader[group]
    return group


def _numbered(groups: Array) -> Array:
    names, first, place, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    sizes[names == ALONE] = 0
    numbers = np.lexsort((first, -sizes)).argsort()
    return np.where(sizes > 1, numbers, ALONE)[place]
