"""What Ladle sees in some data, and what is wrong with it."""

import contextlib
from collections import Counter

import numpy as np

from ladle.data.dataset import Dataset
from ladle.data.hashes import as_numbers
from ladle.data.index import SPLITS
from ladle.data.items import Array, BadItem
from ladle.data.splits import SKIPPED
from ladle.data.splits.copies import sets_of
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


def _sizes(data: Dataset, rows: Array) -> dict[str, dict[str, float]]:
    """Of up to `MEASURED` items, spread over the data."""
    sizes: dict[str, list[float]] = {}
    for row in rows[:: len(rows) // MEASURED + 1]:
        with contextlib.suppress(BadItem):
            for name, size in data.codec.measure(data.index.items[row]).items():
                sizes.setdefault(name, []).append(size)
    return {name: {"min": min(own), "median": float(np.median(own)), "max": max(own)} for name, own in sizes.items()}
