"""A picture of each group that `cluster` has found."""

from pathlib import Path

import numpy as np
import torch

from ladle.console import log, progress
from ladle.data import Array, Codec, Index, Item, Subject, by_class
from ladle.data.store.parallel import in_parallel
from ladle.errors import counted
from ladle.report.sheet import draw
from ladle.runtime.sheets import save_png, sheet
from ladle.runtime.stream import Outputs
from ladle.tasks.metric.identification.clusters import ALONE
from ladle.tensors import to_tensor

MOST_ON_SHEET = 64


def write_sheets(folder: Path, groups: Array, found: Outputs, index: Index, codec: Codec) -> None:
    """`0.png` and so on go from a group's most typical member to its least. `alone.png` has those in no group."""
    codec = codec.source.plain
    if codec.layout != "planes":
        return

    def item(row: int) -> Item:
        whole = index.items[found.rows[row]]
        return Subject(whole, tuple(found.places[row].tolist())) if found.places.size else whole

    def write(rows: Array) -> None:
        rows = rows[np.argsort(-found.results[rows] @ found.results[rows].mean(axis=0))]
        shown = rows[np.unique(np.linspace(0, len(rows) - 1, MOST_ON_SHEET).round().astype(int))]
        drawn = draw(codec, to_tensor(codec, torch.from_numpy(codec.decode_all([item(row) for row in shown])[0])))
        assert drawn is not None
        save_png(folder / f"{'alone' if groups[rows[0]] == ALONE else groups[rows[0]]}.png", sheet(drawn))

    members = [rows for rows in by_class(np.flatnonzero(found.errors == ""), groups) if len(rows)]
    with progress("Drawing", len(members)) as meter:
        for _ in in_parallel(write, members):
            meter.advance(1)
    log.info(f"Wrote {counted(len(members), 'sheet')} to {folder}")
