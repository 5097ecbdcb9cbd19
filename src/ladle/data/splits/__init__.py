"""Draw the splits that a source does not give."""

from collections.abc import Mapping, Sequence

import numpy as np

from ladle.data.items import Array

SKIPPED = "skipped"
MIXED = -2  # The stratum of the groups that lie in several.


def draw_splits(
    given: Array,
    strata: Array,
    groups: Sequence[object] | Array,
    shares: Mapping[str, float],
    seed: int,
    least: int = 1,
    earlier: Array | None = None,
) -> tuple[Array, list[int]]:
    """Move a share of each stratum's training items into each split of `shares` that has no given items.

    Items of one group stay together. An item with an `earlier` split keeps it, and so do
    the new items of its group. Returns every item's split, and the strata that were too small to give `least` groups
    to each new split and keep as many: those stay in training.
    """
    group_of = np.unique(np.asarray(groups), return_inverse=True)[1]
    wanted = {split: share for split, share in shares.items() if split not in given}
    splits = np.where(given == "", first_of_group(given, group_of), given).astype("U7")
    settled = np.zeros(len(given), bool)
    if earlier is not None:
        kept = np.where(earlier == "", first_of_group(earlier, group_of), earlier)
        settled = (kept != "") & (given != SKIPPED) & ((earlier != "") | (splits != "test"))
        splits[settled] = kept[settled]
    splits[splits == ""] = "train"
    pool = np.flatnonzero((splits == "train") & ~settled)
    if not wanted or not len(pool):
        return splits, []
    _, first, group_of = np.unique(group_of[pool], return_index=True, return_inverse=True)
    group_strata, group_splits = strata[pool[first]], np.full(len(first), "train", splits.dtype)
    group_strata[group_of[strata[pool] != group_strata[group_of]]] = MIXED
    order = np.argsort(first)[np.random.default_rng(seed).permutation(len(first))]
    order = order[np.argsort(group_strata[order], kind="stable")]
    too_small = []
    for members in np.split(order, np.flatnonzero(np.diff(group_strata[order])) + 1):
        if len(members) < least * (len(wanted) + 1):
            too_small.append(int(group_strata[members[0]]))
            continue
        start = 0
        for place, (split, share) in enumerate(wanted.items()):
            for_the_rest = least * (len(wanted) - place)  # The later splits, and training.
            count = min(len(members) - start - for_the_rest, max(least, round(share * len(members))))
            group_splits[members[start : start + count]] = split
            start += count
    splits[pool] = group_splits[group_of]
    return splits, sorted(set(too_small) - set(strata[settled].tolist()))


def first_of_group(splits: Array, group_of: Array) -> Array:
    """Return a split that some item of each item's group has. Training wins, so that no trained group is tested."""
    found = np.full(len(splits), "", "U7")
    for split in ("test", "val", "train"):
        found[group_of[splits == split]] = split
    return found[group_of]


def straddling(splits: Array, sets: Array) -> dict[tuple[str, str], Array]:
    """For each two splits that share a set: the rows of the later one whose set is also in the earlier."""
    pairs = ("train", "val"), ("train", "test"), ("val", "test")
    rows = {(a, b): np.flatnonzero((splits == b) & np.isin(sets, sets[splits == a])) for a, b in pairs}
    return {pair: found for pair, found in rows.items() if len(found)}
