"""A model holds no training item: whatever it stores by value comes from at least `LEAST_ITEMS` of them."""

import numpy as np

from ladle.data.items import Array

LEAST_ITEMS = 5
BLOCK = 4096  # Points that are clustered at a time, which bounds the matrix of distances.


def pooled(values: Array) -> Array:
    """Sort numbers, and replace each by the mean of a run of `LEAST_ITEMS` or more. Fewer than that give one mean."""
    runs = max(1, len(values) // LEAST_ITEMS)
    run = np.arange(len(values)) * runs // len(values)
    return (np.bincount(run, np.sort(values)) / np.bincount(run))[run].astype(values.dtype)


def cluster_means(points: Array) -> Array:
    """Return the means of clusters of `LEAST_ITEMS` or more neighbouring points. Fewer than that give one mean.

    Clusters form where the points are densest, and the rest join the nearest, so no mean lies in the gap between two
    kinds of points.
    """
    centred = (points - points.mean(axis=0)).astype(np.float64)
    lengths = np.square(centred).sum(axis=1)
    if len(points) > BLOCK:
        order = np.argsort(centred @ centred[lengths.argmax()], kind="stable")
        return np.concatenate([cluster_means(points[half]) for half in np.array_split(order, 2)])
    distances = lengths[:, None] + lengths - 2 * centred @ centred.T
    size, cluster = min(LEAST_ITEMS, len(points)), np.full(len(points), -1)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : 2 * size]
    for seed in np.argsort(distances[np.arange(len(points)), nearest[:, size - 1]], kind="stable"):
        if len(free := nearest[seed][cluster[nearest[seed]] < 0]) >= size:
            cluster[free[:size]] = seed
    left = cluster < 0
    cluster[left] = cluster[~left][distances[left][:, ~left].argmin(axis=1)]
    return np.stack([points[cluster == one].mean(axis=0) for one in np.unique(cluster)])
