"""The `data.filter` section: drop items by class, by count, or by the user's function."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ladle import user_code
from ladle.console import log
from ladle.data.index import Index
from ladle.data.labels import among
from ladle.errors import LadleError, counted, unknown
from ladle.files import digest
from ladle.settings import Count, Section


@dataclass(frozen=True, kw_only=True)
class Filter:
    classes: list[str | int] | None = None
    exclude: list[str | int] | None = None
    min_count: Count | None = None
    max_count: Count | None = None
    keep: Section | None = None

    def __call__(self, index: Index) -> Index:
        if self == Filter():
            return index
        labels, kept = np.array(index.labels, object), np.ones(len(index), bool)
        if self.classes is not None:
            kept &= among(labels, _known(self.classes, index))
        kept &= ~among(labels, _known(self.exclude or [], index))
        if self.keep:
            keep = user_code.function(self.keep, "data.filter.keep")
            kept &= [bool(keep(name, label)) for name, label in zip(index.names, index.labels, strict=True)]
        if self.min_count:
            counts = Counter(labels[kept].tolist())
            kept &= [counts[label] >= self.min_count for label in index.labels]
        if self.max_count:  # By a hash of the name, so that the choice stays much the same when the data grows.
            seen: Counter[tuple[str, str]] = Counter()
            for row in sorted(np.flatnonzero(kept).tolist(), key=lambda row: digest(index.names[row])):
                seen[place := (index.labels[row], index.splits[row])] += 1
                kept[row] = seen[place] <= self.max_count
        if not kept.any():
            raise LadleError(f"data.filter drops all {len(index):,} items of {index.origin}.")
        log.info(f"data.filter drops {counted(int((~kept).sum()), 'item')}, and keeps {kept.sum():,}.")
        return index.only(kept)


def _known(names: list[str | int], index: Index) -> list[str]:
    for name in map(str, names):
        if name not in index.classes:
            raise unknown("class in data.filter", name, index.classes)
    return [str(name) for name in names]
