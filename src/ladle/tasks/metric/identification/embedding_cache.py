"""Embed every subject of some items, such as each face in each photo, and keep the embeddings."""

import contextlib
import os
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from ladle.data import Codec, Index
from ladle.data.items import stamp
from ladle.data.store import DECODER
from ladle.files import digest
from ladle.runtime.engine import Engine
from ladle.runtime.stream import Outputs, stream
from ladle.storage import cache


def embed_cached(index: Index, codec: Codec, engine: Engine) -> Outputs:
    """Return the embeddings of some items' subjects. Only new or changed items are embedded again."""
    place = _place(index)
    key, stamps = (
        digest(f"{DECODER} {place} {engine.identity()} {codec.decode_settings()} {codec.preprocess}"),
        [digest(stamp(item)) for item in index.items],
    )
    parts = _cached(key, stamps)
    new = np.setdiff1d(np.arange(len(index)), [row for part in parts for row in part.rows])
    for chunk in stream(engine, "embed", [index.items[row] for row in new], codec, subjects=True):
        parts.append(chunk._replace(rows=new[chunk.rows]))
    found = Outputs.joined(parts)
    found = found.where(np.argsort(found.rows, kind="stable"))

    # An item that cannot be read is never cached, since the cause may pass.
    kept = found.where(np.isin(found.errors, ["", codec.no_subject or ""]))
    if place and np.isin(new, kept.rows).any() and cache.make_room(kept.results.nbytes):
        with cache.entry("galleries", key) as entry, entry.building() as draft:
            np.savez(draft / "subjects.npz", allow_pickle=False, stamps=stamps, **kept._asdict())
    return found


def _place(index: Index) -> str:
    """Where the items come from. Data in memory has no place, and leaves nothing in the cache."""
    if os.path.exists(index.origin):  # noqa: PTH110  # It takes any text.
        return os.path.realpath(index.origin)
    files = [item.absolute() for item in index.items if isinstance(item, Path)]
    return f"{files[0].parent} {files[-1].parent}" if len(files) == len(index) else ""


def _cached(key: str, stamps: list[str]) -> list[Outputs]:
    with (
        cache.entry("galleries", key) as entry,
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(entry.folder / "subjects.npz") as file,
    ):
        saved, saved_stamps = Outputs(*(file[name] for name in Outputs._fields)), file["stamps"].tolist()
        entry.hold(file)
        by_row = defaultdict(list)
        for place, row in enumerate(saved.rows.tolist()):
            by_row[row].append(place)
        by_stamp = {saved_stamps[row]: places for row, places in by_row.items()}
        pairs = [(row, place) for row, one in enumerate(stamps) for place in by_stamp.get(one, ())]
        rows, places = np.array(pairs, int).reshape(-1, 2).T
        return [saved.where(places)._replace(rows=rows)]
    return []
