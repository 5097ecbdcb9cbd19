"""Split a history, so that a model is scored on rows that come after those it has learnt from."""

from collections.abc import Mapping

import numpy as np

from ladle.data.items import Array

LEAST_KEPT = 2 / 3  # The share of the training rows that stays, where groups run side by side in time.
COMMON = 0.2  # The share from which a class is expected both early and late in a history.


def in_order(times: Array, groups: Array, seed: int) -> Array:
    """Return each row's turn, counted from the earliest. The rows of one group, or else of one time, share a turn."""
    if (groups == "").all():
        return np.unique(times, return_inverse=True)[1]
    alone = np.where(groups == "", np.arange(len(groups)), -1)
    group_of = np.unique(np.rec.fromarrays([groups, alone]), return_inverse=True)[1]
    middles = np.bincount(group_of, np.unique(times, return_inverse=True)[1]) / np.bincount(group_of)
    ties = np.random.default_rng(seed).permutation(len(middles))
    return np.lexsort((ties, middles)).argsort()[group_of]


def cut(turns: Array, sizes: Array) -> Array:
    """Cut the rows into consecutive blocks of about these sizes, and return the block of each row.

    No turn is parted, and every block gets one if there are enough.
    """
    _, turn_of, counts = np.unique(turns, return_inverse=True, return_counts=True)
    ends: list[int] = []
    for block, wanted in enumerate(np.cumsum(sizes)[:-1]):
        nearest = int(np.abs(counts.cumsum() - wanted).argmin()) + 1
        ends.append(max(min(nearest, len(counts) - (len(sizes) - 1 - block)), ends[-1] + 1 if ends else 1))
    return np.searchsorted(ends, turn_of, side="right")


def latest_held_out(splits: Array, turns: Array, shares: Mapping[str, float], trained: Array) -> Array:
    """Give the latest training rows to the splits that have none. The first split of `shares` gets the very latest.

    `trained` marks the rows that an earlier run has learnt from, which stay in training.
    """
    wanted = {split: share for split, share in reversed(list(shares.items())) if split not in splits}
    splits = np.where((splits == "") | (trained & np.isin(splits, list(shares))), "train", splits).astype("U7")
    pool = np.flatnonzero((splits == "train") & ~np.isin(turns, turns[trained]))
    if not wanted or not len(pool):
        return splits
    sizes = np.array([*wanted.values()]) * (splits == "train").sum()
    if sizes.sum() >= len(pool):  # The other runs have left nothing to spare.
        splits[pool] = np.array([*wanted])[cut(turns[pool], sizes * len(pool) / sizes.sum())]
    else:
        splits[pool] = np.array(["train", *wanted])[cut(turns[pool], np.array([len(pool) - sizes.sum(), *sizes]))]
    return splits


def overlapping(times: Array, is_train: Array, is_held_out: Array) -> Array:
    """Mark the rows to leave out so that every held-out row is later than all training rows.

    There are none unless whole groups were held out, and those ran at the same time as the training groups.
    """
    if not (is_train.any() and is_held_out.any()) or times[is_train].max() < times[is_held_out].min():
        return np.zeros(len(times), bool)
    start = max(np.quantile(times[is_train], LEAST_KEPT, method="higher"), times[is_held_out].min())
    return (is_train & (times >= start)) | (is_held_out & (times < start))


def sorts_classes(times: Array, labels: Array) -> bool:
    """Tell whether a common class is missing from the early or the late rows, as when each was collected in turn."""
    _, label_of, counts = np.unique(labels, return_inverse=True, return_counts=True)
    is_late = times >= np.quantile(times, 1 - COMMON, method="lower")
    late = np.bincount(label_of[is_late], minlength=len(counts))
    return bool((((late == 0) | (late == counts)) & (counts >= COMMON * len(labels))).any())
