"""Known items to search among. Their embeddings are cached, and only new or changed items are embedded again."""

import contextlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data import Index
from ladle.data.items import Array, stamp
from ladle.data.store import DECODER, cache
from ladle.errors import LadleError, counted, listed
from ladle.files import digest
from ladle.inference import Model
from ladle.nets.layers import weights_digest

MOST_SIMILARITIES = 2**23  # At a time.


@dataclass(frozen=True)
class Gallery:
    """Sorted by label, so that each identity's items lie together."""

    names: Array
    labels: Array
    embeddings: Array
    starts: Array  # Of each identity.

    @classmethod
    def open(cls, source: object, model: Model) -> Self:
        index = model.open(source)
        place = str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else None
        embeddings = _embeddings(index, model, place)
        readable = ~np.isnan(embeddings[:, 0])
        if not readable.any():
            raise LadleError(f"Nothing in the gallery {index.origin} can be read.")
        names = [str(item) if isinstance(item, Path) else n for n, item in zip(index.names, index.items, strict=True)]
        # In a flat folder, each file is an identity of its own.
        labels = np.array([label or PurePosixPath(n).stem for n, label in zip(index.names, index.labels, strict=True)])
        order = np.flatnonzero(readable)[np.argsort(labels[readable], kind="stable")]
        starts = np.unique(labels[order], return_index=True)[1]
        return cls(np.array(names)[order], labels[order], embeddings[order], starts)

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


def _embeddings(index: Index, model: Model, place: str | None) -> Array:
    """With NaN for the items that cannot be read. Those are never cached, so each search names them."""
    stamps = [digest(stamp(item)) for item in index.items]
    known: dict[str, Array] = {}
    key = digest(f"{DECODER} {place} {model.card.net} {model.spec.to_json()} {weights_digest(model.net)}")
    with (
        cache.entry("galleries", key) as entry,
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(entry.folder / "gallery.npz") as saved,
    ):
        known = dict(zip(saved["stamps"].tolist(), saved["embeddings"], strict=True))
        entry.hold(saved)

    embeddings = np.full((len(index), model.net.section["embedding_size"]), np.nan, np.float32)
    for row, item_stamp in enumerate(stamps):
        embeddings[row] = known.get(item_stamp, np.nan)
    if new := np.flatnonzero(np.isnan(embeddings[:, 0])).tolist():
        fresh = Index(index.origin, [index.names[row] for row in new], [index.items[row] for row in new])
        names, embeddings[new], errors = map(np.concatenate, zip(*model.stream(model.net.embed, fresh), strict=True))
        if failed := [f"{name} ({error})" for name, error in zip(names, errors, strict=True) if error]:
            log.warning(f"Skipping {counted(len(failed), 'gallery item')} that cannot be read: {listed(failed, 3)}.")
        if place is not None and len(failed) < len(new) and cache.make_room(embeddings.nbytes):
            with cache.entry("galleries", key) as entry, entry.building() as draft:
                np.savez(draft / "gallery.npz", stamps=stamps, embeddings=embeddings)
    return embeddings
