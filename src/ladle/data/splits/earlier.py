"""Keep the splits of the runs that a run builds on, so that it is not tested on what they trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ladle.console import log
from ladle.data.dataset import Dataset
from ladle.data.index import SPLITS
from ladle.data.items import Array
from ladle.data.splits import SKIPPED, straddling
from ladle.data.splits.record import Record, run_of
from ladle.data.splits.seen import Seen
from ladle.errors import LadleError, counted, listed


def seen_by(paths: Sequence[Path], optional: Sequence[Path]) -> dict[Path, Seen]:
    """The items of some runs or models, as far as those have trained. An `optional` one need not know its items."""
    found = {}
    for path in paths:
        if (seen := Seen.read(path)) is not None:
            found[path] = seen
        elif path in optional:
            log.warning(f"{path} does not say what it was trained on. Any of that in this test flatters the scores.")
        else:
            raise LadleError(f"data.splits={path} is neither a run nor a model folder that knows its items.")
    return {path: seen for path, seen in found.items() if seen.has_training}


def earlier_splits(data: Dataset, groups: Array, seen_before: Mapping[Path, Seen]) -> Array:
    """Each item's split in those runs, unless that would tear its group apart."""
    if not (runs := list(seen_before)):
        return np.full(len(data.index), "")
    by_name = [Record.read(run).splits_of(data) for run in filter(None, map(run_of, runs))]
    each = np.array([*by_name, *(seen.splits_of(data) for seen in seen_before.values())])
    earlier = np.select([(each == split).any(axis=0) for split in SPLITS], SPLITS, "")
    if torn := list(straddling(earlier, groups).values()):
        earlier[is_torn := np.isin(groups, groups[np.concatenate(torn)])] = ""
        log.warning(
            f"The splits of {listed(runs)} cut through this run's groups or identities, so {is_torn.sum():,} "
            "items are drawn anew. What was trained there may be tested here, which flatters the scores."
        )
    known = (earlier != "") & (data.splits != SKIPPED)
    if (earlier[data.trainable] == "train").all() and "val" not in data.splits:
        raise LadleError(
            f"{listed(runs)} trained on all of these items, as with data.folds, so none is left to score this run. "
            "Build on a run without folds, or add new items."
        )
    log.info(f"{known.sum():,} of {len(known):,} items keep their split from {listed(runs)}.")
    if moved := int((known & (data.splits == "test") & (earlier != "test")).sum()):
        log.warning(f"{counted(moved, 'item')} of the given test split were used before, and are not tested.")
    return earlier
