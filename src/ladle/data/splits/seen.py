"""Which items a model has trained on, was selected on or was tested on: a run's `seen.npz`.

It has each item's hash and sketch, and also covers the runs that the model builds on. A hash gives away any item that
can be guessed, so the file stays in the run.
"""

import json
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ladle.console import log, muted
from ladle.data.codecs import SavedFiles
from ladle.data.codecs.registry import codec_from_json
from ladle.data.dataset import Dataset
from ladle.data.hashes import as_numbers
from ladle.data.index import SPLITS
from ladle.data.items import Array
from ladle.data.splits import SKIPPED
from ladle.data.splits.copies import is_oversized, near_copies
from ladle.data.splits.record import Data, Record, run_of
from ladle.data.store import open_store
from ladle.errors import LadleError
from ladle.files import Json, writing

FILE = "seen.npz"
UNSEEN = len(SPLITS)
NOT_CLEAN = "These scores hold only if the items are new to it. Give its run folder, or items that it cannot have seen."


class Part(NamedTuple):
    """The items of one run."""

    hashes: Array
    splits: Array  # Places in `SPLITS`.
    sketches: Array  # They have no columns where only equal items are copies.
    codec: Json  # By which they were made.

    def only(self, kept: Array) -> Self:
        if kept.all():
            return self
        return self._replace(hashes=self.hashes[kept], splits=self.splits[kept], sketches=self.sketches[kept])

    def exact_splits(self, hashes: Array) -> Array:
        found = [(hashes != 0) & np.isin(hashes, self.hashes[self.splits == at]) for at in range(UNSEEN)]
        return np.select(found, range(UNSEEN), UNSEEN)

    def splits_of(self, data: Dataset) -> Array:
        """The place of each item's split, or `UNSEEN`. An item is known by its content, or by a near copy."""
        exact, plain = self.exact_splits(data.identities), data.codec.source.plain
        if not self.sketches.size or plain.modality != self.codec["modality"] or (exact < UNSEEN).all():
            return exact
        with muted():
            store = open_store(data.index.items, codec_from_json(self.codec, SavedFiles()))
        if not store.sketches.size:
            return exact
        sets = near_copies(np.concatenate([self.sketches, store.sketches]))
        old, new = sets[: len(self.hashes)], sets[len(self.hashes) :]
        first, last = np.full(len(sets), UNSEEN), np.zeros(len(sets), int)
        np.minimum.at(first, old, self.splits)
        np.maximum.at(last, old, self.splits)
        # The frames of a fixed camera all look like copies. The run has spread those over its splits.
        first[is_oversized(np.bincount(old, minlength=len(sets)), len(old)) & (first < last)] = UNSEEN
        near = first[new]
        near[list(store.errors)] = near[data.observations] = UNSEEN
        return np.where(exact < UNSEEN, exact, near)


@dataclass(frozen=True)
class Seen:
    parts: tuple[Part, ...]
    is_complete: bool = True  # It is not if the model builds on weights whose training items are unknown.

    @classmethod
    def of(cls, data: Dataset, parents: Collection[Self] = ()) -> Self:
        plain, places = data.plain, np.select([data.splits == split for split in SPLITS], range(UNSEEN), UNSEEN)
        sketches = (
            plain.store.sketches[:, :0]
            if plain.codec.source is not plain.codec or plain.codec.variant
            else plain.store.sketches
        )
        codec = plain.codec.decode_settings() if sketches.size else {}
        parts = [Part(data.identities, places.astype(np.uint8), sketches, codec).only(places < UNSEEN)]
        for part in (part for parent in parents for part in parent.parts):
            known = np.min([own.exact_splits(part.hashes) for own in parts], axis=0)
            if (part.splits < known).any():
                parts.append(part.only(part.splits < known))
        return cls(tuple(parts), all(parent.is_complete for parent in parents))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Read what a run has seen, or a model or weights in it. Without the file, its record still has hashes."""
        run = run_of(path)
        folders = (path if path.is_dir() else path.parent, *([run] if run else []))
        if file := next((folder / FILE for folder in folders if (folder / FILE).is_file()), None):
            return cls(*_read(file))
        if run is None:
            return None
        record = Record.read(run)
        places = np.array([SPLITS.index(split) if split in SPLITS else UNSEEN for split in record.splits], np.uint8)
        part = Part(as_numbers(record.hashes), places, np.zeros((len(places), 0), np.float32), {})
        return cls((part.only(places < UNSEEN),))

    def write(self, folder: Path) -> None:
        arrays: Json = {"is_complete": self.is_complete}
        for number, part in enumerate(self.parts):
            own = part._asdict() | {"codec": np.array(json.dumps(part.codec))}
            arrays |= {f"{number}.{name}": value for name, value in own.items()}
        with writing(folder / FILE) as file:
            np.savez(file, **arrays)

    @property
    def has_training(self) -> bool:
        return any((part.splits == SPLITS.index("train")).any() for part in self.parts)

    def splits_of(self, data: Dataset) -> Array:
        """Each item's split, or ''. Of several, training comes first."""
        return np.array([*SPLITS, ""], "U7")[np.min([part.splits_of(data) for part in self.parts], axis=0)]


def _read(file: Path) -> tuple[tuple[Part, ...], bool]:
    try:
        with np.load(file) as content:
            parts = (
                [content[f"{at}.{name}"] for name in Part._fields] for at in range(len(content) // len(Part._fields))
            )
            found = (
                Part(hashes, splits, sketches, json.loads(str(codec))) for hashes, splits, sketches, codec in parts
            )
            return tuple(found), bool(content.get("is_complete", True))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise LadleError(f"{file} is damaged. Without it, the model cannot tell which items it trained on.") from error


def held_out(data: Data, seen: Seen | None) -> tuple[Data, Json]:
    """Choose the items of other data on which to score a model: its test split or else all, but none that it has used.

    It returns the data with those as its test split, and entries for the scores that say how clean the test is.
    """
    if "test" not in data.splits:
        data = replace(data, splits=np.where(data.splits == SKIPPED, SKIPPED, "test"))
    about: Json = {}
    if seen is None or not seen.is_complete:
        log.warning(f"The model does not know all that it was trained on. {NOT_CLEAN}")
        about["clean_test"] = False
    is_test = data.splits == "test"
    if seen is None or not (used := is_test & np.isin(seen.splits_of(data), ("train", "val"))).any():
        return data, about
    if used[is_test].all():
        raise LadleError(f"The model was trained or selected on all {used.sum():,} of these items. Give it new ones.")
    return data.without(used, "that the model was trained or selected on"), about | {"copies": int(used.sum())}
