"""What Ladle sees in some data, and what is wrong with it."""

import contextlib
from collections import Counter
from dataclasses import replace

import numpy as np

from ladle.data.dataset import Dataset
from ladle.data.hashes import as_numbers
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array, BadItem
from ladle.data.reading import Reading
from ladle.data.sources.tables.columns import Columns
from ladle.data.sources.tables.grid import Grid
from ladle.data.sources.tables.numbers import unit_name
from ladle.data.splits import SKIPPED
from ladle.data.splits.copies import sets_of
from ladle.data.table import Column, as_date
from ladle.errors import listed
from ladle.files import Json

MEASURED = 2000


def findings(data: Dataset) -> Json:
    index, readable = data.index, np.flatnonzero(data.splits != SKIPPED)
    given = np.where(data.splits == "", "unassigned", data.splits)
    splits = [split for split in (*SPLITS, "unassigned") if split in given]
    labelled = zip(data.labels[readable].tolist(), given[readable].tolist(), strict=True)
    counts = Counter((name, split) for label, split in labelled for name in data.spec.target.classes_in(label))
    exact = np.unique(as_numbers(data.store.hashes), return_inverse=True)[1]
    copies = sets_of(data.copies, readable)

    def named(sets: list[Array]) -> list[list[str]]:
        return [[index.names[row] for row in rows] for rows in sets]

    def differing(values: Array) -> list[Array]:
        return [rows for rows in copies if len(set(values[rows]) - {""}) > 1]

    return {
        "modality": data.codec.modality,
        "items": len(index),
        "shape": list(data.codec.shape),
        "columns": _columns(index),
        "splits": {split: int((given == split).sum()) for split in splits},
        "classes": {label: {split: counts[label, split] for split in splits} for label in data.spec.classes},
        "unlabelled": int((data.labels[readable] == "").sum()),
        "groups": len(set(index.groups) - {""}),
        "sizes": _sizes(data, readable),
        "cut": data.store.cut,
        "unreadable": {index.names[row]: why for row, why in data.store.errors.items()},
        "exact_duplicates": named(sets_of(exact, readable)),
        "near_duplicates": named([rows for rows in copies if len(set(exact[rows])) > 1]),
        "duplicates_across_splits": named(differing(data.splits)),
        "duplicates_across_classes": named(differing(data.labels)),
    }


def _columns(index: Index) -> list[Json]:
    """Return each column's type or role, with a cell as it is written and as it is read."""
    inputs = {column.name: column for column in (index.reading and index.reading.saved) or ()}

    def read(column: Column, cell: str) -> str:
        typed = Columns(Grid.of_values("", {"cell": [cell]}), Reading(saved=(replace(column, name="cell"),)))
        values = typed.values(0)[0]
        if column.kind == "date" and not np.isnan(values[0]):
            return as_date(values[0])
        if column.kind in ("category", "set"):
            return ", ".join(np.array(column.members)[values > 0]) if column.members else column.key(cell)
        unit = unit_name(column.unit)
        return f"{listed((f'{value:.12g}' for value in values), 3)} {unit}".strip().replace("nan", "a gap")

    return [
        {"name": name, "type": inputs[name].kind, "written": cell, "read": read(inputs[name], cell)}
        if role == "value"
        else {"name": name, "type": role, "written": cell, "read": ""}
        for name, role, cell in index.examples
    ]


def _sizes(data: Dataset, rows: Array) -> dict[str, dict[str, float]]:
    """Of up to `MEASURED` items, spread over the data."""
    sizes: dict[str, list[float]] = {}
    for row in rows[:: len(rows) // MEASURED + 1]:
        with contextlib.suppress(BadItem):
            for name, size in data.codec.measure(data.index.items[row]).items():
                sizes.setdefault(name, []).append(size)
    return {name: {"min": min(own), "median": float(np.median(own)), "max": max(own)} for name, own in sizes.items()}
