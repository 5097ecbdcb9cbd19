"""Read pairs from a file: one of LFW's protocols, or a table of `a,b,same`."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ladle.data import SKIPPED
from ladle.data.reading import Reading
from ladle.data.sources.tables.cells import Line
from ladle.data.sources.tables.formats import read_table
from ladle.errors import LadleError, listed
from ladle.files import for_spreadsheet, write_csv
from ladle.tasks.metric.verification.pairs import Pairs
from ladle.tensors import Dataset

TRUTH = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "same"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "different"), False),
}
COLUMNS = ("a", "b", "same")


class Entry(NamedTuple):
    line: int
    names: tuple[str, str]
    same: bool
    fold: str


def find_pairs(given: str | os.PathLike[str], data: Dataset) -> Path:
    """A path from the working directory, or else from the data's folder, where LFW keeps its protocols."""
    path, root = Path(given).expanduser(), data.index.root
    for candidate in [path, *([root / path, root.parent / path] if root else [])]:
        if candidate.is_file():
            return candidate
    raise LadleError(f"There is no pairs file '{given}', neither here nor with the data.")


def read_pairs(path: Path, data: Dataset) -> Pairs:
    """The pairs, as rows of the data."""
    own = data.index.reading or Reading()
    lines = read_table(path, Reading(encoding=own.encoding, training_encoding=own.training_encoding))
    words = [Line(number, cells if len(cells) > 1 else cells[0].split()) for number, cells in lines]
    is_lfw = any(len(cells) in (3, 4) and cells[1].isdigit() and not cells[0].isdigit() for _, cells in words[:2])
    entries = list(_lfw_entries(path, words) if is_lfw else _table_entries(path, lines))
    if {entry.same for entry in entries} != {True, False}:
        raise LadleError(f"{path} needs both matching and non-matching pairs.")

    find = _Finder(data, path.parent)
    rows = np.array([[find(name) for name in entry.names] for entry in entries])
    for wrong, why in ((rows < 0, "are not in the data"), (data.splits[rows] == SKIPPED, "cannot be read")):
        if wrong.any():
            names = [f"{entries[pair].names[side]} (line {entries[pair].line})" for pair, side in np.argwhere(wrong)]
            cause = f" The first: {error}." if (error := data.store.errors.get(rows[wrong][0])) else ""
            raise LadleError(f"{path} names images that {why}: {listed(names, 3)}.{cause} Mend or drop those pairs.")
    pairs = Pairs.dealt(rows[:, 0], rows[:, 1], np.array([entry.same for entry in entries]))
    folds = np.unique([entry.fold for entry in entries], return_inverse=True)[1]
    return replace(pairs, fold=folds) if folds.any() else pairs


def write_pairs(path: Path, pairs: Pairs, names: list[str]) -> None:
    rows = zip(pairs.a, pairs.b, pairs.same, pairs.fold, strict=True)
    write_csv(path, (*COLUMNS, "fold"), ((names[a], names[b], int(same), fold) for a, b, same, fold in rows))


def set_aside(path: Path) -> set[str]:
    """LFW's `peopleDevTest.txt` lists everyone on the side of `pairsDevTest.txt`, also those in no pair."""
    people = path.with_name(path.name.replace("pairsDev", "peopleDev"))
    return {line.cells[0].split()[0] for line in read_table(people)} if people != path and people.is_file() else set()


def _lfw_entries(path: Path, lines: list[Line]) -> Iterator[Entry]:
    """After a header of `[folds] matches`: `name i j` for a match, and `name i other j` for a non-match."""
    per_fold = len(lines)
    if all(cell.isdigit() for cell in lines[0].cells):
        header, *lines = lines
        folds, matches = map(int, ["1", *header.cells][-2:])
        per_fold = 2 * matches
        if len(lines) != folds * per_fold:
            raise LadleError(f"{path} announces {folds * per_fold:,} pairs, but has {len(lines):,}.")
    for place, (number, cells) in enumerate(lines):
        both = [*cells[:2], cells[0], cells[2]] if len(cells) == 3 else cells
        if len(both) != 4 or not (both[1].isdecimal() and both[3].isdecimal()):
            raise LadleError(f"{path}, line {number}: expected 'name i j' or 'name i other j'.")
        a, b = (f"{name}/{name}_{int(image):04}" for name, image in (both[:2], both[2:]))
        yield Entry(number, (a, b), len(cells) == 3, str(place // per_fold))


def _table_entries(path: Path, lines: list[Line]) -> Iterator[Entry]:
    """The columns are found by their names, or else they are the first three. Titles above them are passed over."""
    places, fold, start = [0, 1, 2], None, None
    for place, (_, cells) in enumerate(lines):
        names = [cell.lower() for cell in cells]
        if set(COLUMNS) <= set(names):
            places, fold = [names.index(name) for name in COLUMNS], names.index("fold") if "fold" in names else None
            start = place + 1
            break
        if start is None and len(cells) >= 3:
            is_header = names[2] not in TRUTH and not any(mark in cells[0] for mark in "./\\")
            start = place + is_header
    if start is None:
        raise LadleError(f"{path} is neither one of LFW's pairs files nor a table with the columns a, b and same.")
    for number, cells in lines[start:]:
        a, b, same, in_fold = (cells[at] if at is not None and at < len(cells) else "" for at in (*places, fold))
        if not (a and b and same.lower() in TRUTH):
            raise LadleError(f"{path}, line {number}: expected two images and 1 or 0, not {listed(cells)}.")
        yield Entry(number, (a, b), TRUTH[same.lower()], in_fold)


class _Finder:
    """An item's row, or -1, by its name in the data, with or without its extension, or by any path to its file."""

    def __init__(self, data: Dataset, folder: Path) -> None:
        names, self._folder, self._items = data.index.names, folder, data.index.items
        stems: dict[str, int] = {}
        for row, name in enumerate(names):
            stem = name.rpartition(".")[0]
            stems[stem] = -1 if stem in stems else row
        escaped = {
            str(for_spreadsheet(name)): row for row, name in enumerate(names)
        }  # As a run's `pairs.csv` has them.
        self._rows = stems | {name: row for row, name in enumerate(names)} | escaped
        self._files: dict[Path, int] | None = None

    def __call__(self, name: str) -> int:
        name = name.replace("\\", "/")
        if (row := self._rows.get(unicodedata.normalize("NFC", name))) is not None:
            return row
        if self._files is None:
            self._files = {item.resolve(): row for row, item in enumerate(self._items) if isinstance(item, Path)}
        return self._files.get(Path(name).resolve(), self._files.get((self._folder / name).resolve(), -1))
