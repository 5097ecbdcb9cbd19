"""Share items out between the folds of a cross-validation."""

import numpy as np

from ladle.data.items import Array
from ladle.data.splits.copies import joined


def draw_folds(strata: Array, groups: Array, count: int, seed: int) -> Array:
    """Each item's fold. A group stays in one, and each fold gets about as many items of each stratum.

    The largest groups go first, each to the fold that has the fewest of its stratum, and then the fewest items.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    stratum_of = np.unique(strata, return_inverse=True)[1][first]
    shuffled = np.argsort(first)[np.random.default_rng(seed).permutation(len(first))]
    folds, totals = np.zeros(len(first), int), [0] * count
    of_stratum = {stratum: [0] * count for stratum in set(stratum_of.tolist())}
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        own = of_stratum[stratum_of[group]]
        folds[group] = fold = min(zip(own, totals, range(count), strict=True))[2]
        own[fold] += sizes[group]
        totals[fold] += sizes[group]
    return folds[group_of]


def kept_together(copies: Array, groups: Array) -> Array:
    """The groups for `draw_folds`: given ones, joined by copies. Where all items would be one, each is its own."""
    together = joined(copies, groups)
    return together if len(np.unique(together)) > 1 else np.arange(len(together))


def first_folds(folds: Array, enough: int) -> Array:
    """Keep only as many folds as it takes to hold out `enough` items. The others' items get -1, and are never held."""
    names, sizes = np.unique(folds, return_counts=True)
    return np.where(np.isin(folds, names[: np.searchsorted(sizes.cumsum(), enough) + 1]), folds, -1)


def seen_and_held(folds: Array) -> list[tuple[Array, Array]]:
    """Return for each fold the places of the items to learn from, and of those to predict."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds[folds >= 0])]
