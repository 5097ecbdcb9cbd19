"""Keep the splits of the runs that a run builds on, so that it is not tested on what they trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ladle.console import log
from ladle.data.dataset import Dataset
from ladle.data.index import SPLITS
from ladle.data.items import Array
from ladle.data.reading import NONE
from ladle.data.splits import SKIPPED, first_of_group
from ladle.data.splits.record import Record, run_of
from ladle.data.splits.seen import Seen
from ladle.errors import LadleError, counted, listed


def seen_by(parents: Sequence[Path], splits: str | None) -> dict[Path, Seen]:
    """Return what is known of the items of the models that a run builds on, and of the run that `data.splits` names."""
    unknown = Seen((), is_complete=False)
    if splits == NONE:
        return dict.fromkeys(parents, unknown)
    found = {}
    if splits:
        if (seen := Seen.read(path := Path(splits).expanduser())) is None:
            raise LadleError(f"data.splits={path} is not a run, so its splits are unknown. Give the run's folder.")
        found[path] = Seen(seen.parts)  # This run takes no weights from it.
    return found | {path: Seen.read(path) or unknown for path in parents}


def earlier_splits(data: Dataset, groups: Array, seen_before: Mapping[Path, Seen]) -> Array:
    """Return each item's split in those runs, or ''. A group that they have parted goes to the first of its splits."""
    if not (runs := [path for path, seen in seen_before.items() if seen.has_training]):
        return np.full(len(data.index), "")
    by_name = [Record.read(run).splits_of(data) for run in filter(None, map(run_of, runs))]
    each = np.array([*by_name, *(seen_before[run].splits_of(data) for run in runs)])
    found = np.select([(each == split).any(axis=0) for split in SPLITS], SPLITS, "")
    earlier = np.where(found == "", "", first_of_group(found, groups))
    if (earlier[data.trainable] == "train").all() and "val" not in data.splits:
        what = "all of these items" if (found == earlier).all() else "items of all of these groups or identities"
        raise LadleError(
            f"{listed(runs)} trained on {what}, so none is left to score this run. "
            "Add new items, or set data.splits=none to go on without a clean test."
        )
    known = (earlier != "") & (data.splits != SKIPPED)
    log.info(f"{known.sum():,} of {len(known):,} items keep their split from {listed(runs)}.")
    if moved := int((known & (data.splits == "test") & (earlier != "test")).sum()):
        log.info(f"{counted(moved, 'item')} of the given test split were used before, and are not tested.")
    return earlier
