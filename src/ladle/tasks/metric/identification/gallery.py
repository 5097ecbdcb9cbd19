"""Known items to search among."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data import Array, Index
from ladle.errors import LadleError, counted, listed
from ladle.runtime.stream import Outputs
from ladle.tasks.metric.identification.subjects import pick, subjects_of

MOST_SIMILARITIES = 2**23  # At a time.


@dataclass(frozen=True)
class Gallery:
    """Sorted by label, so that each identity's items lie together."""

    names: Array
    labels: Array
    embeddings: Array
    starts: Array  # Of each identity.

    @classmethod
    def of(cls, index: Index, found: Outputs, threshold: float) -> Self:
        names = [str(item) if isinstance(item, Path) else n for n, item in zip(index.names, index.items, strict=True)]
        # In a flat folder, each file is an identity of its own.
        labels = np.array([label or PurePosixPath(n).stem for n, label in zip(index.names, index.labels, strict=True)])
        picked, usable = _usable(index, found, labels, threshold)
        if not usable.any():
            raise LadleError(f"Nothing in the gallery {index.origin} can be read ({found.errors[0]}).")
        order = np.flatnonzero(usable)[np.argsort(labels[usable], kind="stable")]
        starts = np.unique(labels[order], return_index=True)[1]
        return cls(np.array(names)[order], labels[order], found.results[picked[order]], starts)

    def nearest(self, queries: Array, k: int) -> tuple[Array, Array]:
        """For each query, the best item of each of its `k` nearest identities, and how similar that is."""
        ends, step = np.append(self.starts[1:], len(self.names)), max(1, MOST_SIMILARITIES // len(self.names))
        found, values = [], []
        for first in range(0, len(queries), step):
            for similarity in queries[first : first + step] @ self.embeddings.T:
                best = np.maximum.reduceat(similarity, self.starts)
                top = np.argpartition(-best, k - 1)[:k]
                top = top[np.lexsort((top, -best[top]))]
                found.append([self.starts[who] + similarity[self.starts[who] : ends[who]].argmax() for who in top])
                values.append(best[top])
        return np.array(found), np.array(values)


def _usable(index: Index, found: Outputs, labels: Array, threshold: float) -> tuple[Array, Array]:
    """Each item's row of `found`, and whether it belongs in the gallery."""
    if failed := [f"{index.names[row]} ({why})" for row, why in zip(found.rows, found.errors, strict=True) if why]:
        log.warning(f"Skipping {counted(len(failed), 'gallery item')} that cannot be read: {listed(failed, 3)}.")
    if not found.places.size:
        return found.rows, found.errors == ""
    picked, agrees = pick(found, labels, threshold)
    subjects, readable = subjects_of(index, found, picked, agrees), found.errors[picked] == ""
    # In a group where nobody agrees, the pick is a stranger. It stays only if its identity has nothing better.
    guessed = np.array([subject.others > 0 and not subject.agrees for subject in subjects])
    return picked, readable & ~(guessed & np.isin(labels, labels[readable & ~guessed]))
