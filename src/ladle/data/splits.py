"""Draw the splits that a source does not give."""

from collections.abc import Mapping, Sequence

import numpy as np

from ladle.data.items import Array

SKIPPED = "skipped"


def draw_splits(
    given: Array,
    strata: Array,
    groups: Sequence[object] | Array,
    shares: Mapping[str, float],
    seed: int,
    least: int = 1,
) -> tuple[Array, list[int]]:
    """Move a share of each stratum's training items into each split of `shares` that has no items yet.

    Items of one group stay together, in the stratum of the first. Returns every item's split, and the strata that
    were too small to give `least` groups to each new split and keep as many: those stay in training.
    """
    splits = np.where(given == "", "train", given).astype("U7")
    wanted = {split: share for split, share in shares.items() if split not in splits}
    pool = np.flatnonzero(splits == "train")
    if not wanted or not len(pool):
        return splits, []

    _, first, group_of = np.unique(np.asarray(groups)[pool], return_index=True, return_inverse=True)
    group_strata, group_splits = strata[pool[first]], np.full(len(first), "train", splits.dtype)
    order = np.argsort(first)[np.random.default_rng(seed).permutation(len(first))]
    order = order[np.argsort(group_strata[order], kind="stable")]
    too_small = []
    for members in np.split(order, np.flatnonzero(np.diff(group_strata[order])) + 1):
        if len(members) < least * (len(wanted) + 1):
            too_small.append(int(group_strata[members[0]]))
            continue
        start = 0
        for place, (split, share) in enumerate(wanted.items()):
            most = (
                len(members) - start - least * (len(wanted) - place)
            )  # Leave enough for the later splits and training.
            count = min(most, max(least, round(share * len(members))))
            group_splits[members[start : start + count]] = split
            start += count
    splits[pool] = group_splits[group_of]
    return splits, too_small
