"""A table as named columns. The header is found below any title, and a table without one has numbered columns."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Self

from ladle.data.sources.tables import names
from ladle.data.sources.tables.delimited import Line
from ladle.data.sources.tables.formats import JSON_SUFFIXES, read_cells
from ladle.data.sources.tables.numbers import is_number
from ladle.errors import LadleError, NotThere, listed
from ladle.media import has_media_suffix

MOST_TITLE_LINES = 20
SAMPLE = 200


@dataclass(frozen=True)
class Grid:
    path: Path
    header: list[str]
    columns: list[tuple[str, ...]]
    lines: list[int]  # Each row's place in the file.
    has_header: bool
    delimiter: str

    @classmethod
    def read(cls, path: Path, expected: Collection[str] = ()) -> Self:
        """`expected` are names that help to tell a header from a row."""
        lines, delimiter = read_cells(path)
        known = names.KNOWN | {names.plain(name) for name in expected if not name.isdigit()}
        header, rows = (lines[0].cells, lines[1:]) if lines and _is_json(path) else _find_header(lines, known)
        rows = [row for row in rows if row.cells != header]  # Files that were joined end to end repeat it.
        if not rows:
            raise LadleError(f"{path} has no rows.")
        if len(header) == 1 and delimiter:  # With nothing to separate, a delimiter is text.
            rows = [Line(row.number, [delimiter.join(row.cells)]) for row in rows]
        usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        if header and usual == len(header) + 1 and all(row.cells[0].isdigit() for row in rows[:SAMPLE]):
            header = ["", *header] if len({row.cells[0] for row in rows}) == len(rows) else header  # R's row names.
        width = len(header) or usual
        if long := next((row for row in rows if len(row.cells) > width), None):
            raise LadleError(
                f"{path}, line {long.number}: it has {len(long.cells)} cells, and the table has {width} columns. "
                f"Put quotes round any cell that holds {delimiter!r}, and give every column a name."
            )
        columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
        columns += [("",) * len(rows)] * (width - len(columns))
        numbered = [str(number) for number in range(1, width + 1)]
        return cls(path, header or numbered, columns, [row.number for row in rows], bool(header), delimiter)

    def sample(self, column: int) -> list[str]:
        """Cells that are not blank, from all over the column."""
        cells = [cell for cell in self.columns[column] if cell]
        return cells[:: len(cells) // SAMPLE + 1]

    def named(self, wanted: Collection[str]) -> list[int]:
        return [column for column, name in enumerate(self.header) if names.plain(name) in wanted]

    def column(self, key: str, name: str) -> int:
        """By its name, or else by its number from 1."""
        found = [column for column, own in enumerate(self.header) if own == name] or self.named([names.plain(name)])
        if len(found) > 1:
            raise LadleError(f"{self.path} has several columns named '{name}'. Give {key} as a number from 1.")
        if not found and not (name.isdecimal() and 1 <= int(name) <= len(self.header)):
            raise NotThere(f"{self.path} has no column '{name}' for {key}. Its columns are: {self.listed()}.")
        return found[0] if found else int(name) - 1

    def listed(self, columns: Collection[int] | None = None) -> str:
        return listed((self.header[c] for c in (range(len(self.header)) if columns is None else columns)), 12)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() in JSON_SUFFIXES


def _find_header(lines: list[Line], known: Collection[str]) -> tuple[list[str], list[Line]]:
    """The header, which is empty if there is none, and the rows."""
    if not lines:
        return [], []
    width = Counter(len(line.cells) for line in lines[: 10 * SAMPLE]).most_common(1)[0][0]
    is_single = len(lines[0].cells) == 1 and names.plain(lines[0].cells[0]) in {*names.TEXTS, *names.FILES}
    if is_single and sum(len(line.cells) == 1 for line in lines[1:]) >= 0.1 * len(lines):
        return lines[0].cells, lines[1:]
    first_row = None
    for place, (_, cells) in enumerate(lines[:MOST_TITLE_LINES]):
        if cells[0].startswith("# ") or (width > 1 and sum(map(bool, cells)) == 1):
            continue
        below = lines[place + 1 : place + 1 + 10 * SAMPLE]
        is_named = any(names.plain(cell) in known and cell not in _column(below, at) for at, cell in enumerate(cells))
        if is_named and len(cells) >= width - 1 and not _has_values(cells):
            return cells, lines[place + 1 :]
        if first_row is None and len(cells) >= width:
            first_row = place
        if first_row is not None and _has_values(cells):
            break
    first, *rest = lines[first_row or 0 :]
    return (first.cells, rest) if _stands_out(first.cells, rest[: 10 * SAMPLE]) else ([], [first, *rest])


def _column(lines: list[Line], place: int) -> list[str]:
    return [line.cells[place] for line in lines if place < len(line.cells) and line.cells[place]]


def _is_value(cell: str) -> bool:
    return is_number(cell) or has_media_suffix(cell)


def _has_values(cells: list[str]) -> bool:
    """Whether a line is plainly a row. Numbers in order may be names, of pixels or of wavelengths."""
    numbers = [float(cell) for cell in cells if cell.replace(".", "", 1).isdecimal()]
    is_in_order = sorted(set(numbers)) in (numbers, numbers[::-1])
    is_scale = len(numbers) == sum(map(_is_value, cells)) and ((len(numbers) > 2 and is_in_order) or numbers == [0, 1])
    return any(map(_is_value, cells)) and not is_scale


def _stands_out(cells: list[str], rest: list[Line]) -> bool:
    """Whether a first line is a header: a word above numbers or files, or above labels a word that is none of them."""
    if len(cells) > 2 and cells == [str(number) for number in range(len(cells))]:
        return True
    columns = [(cell, below) for place, cell in enumerate(cells) if cell and (below := _column(rest, place))]
    of_values = [cell for cell, below in columns if sum(map(_is_value, below[:SAMPLE])) >= 0.8 * len(below[:SAMPLE])]
    if of_values:
        return sum(not _is_value(cell) for cell in of_values) > len(of_values) / 2
    of_labels = [
        cell.lower() not in map(str.lower, below) for cell, below in columns if len(set(below)) <= len(below) / 3
    ]
    return bool(of_labels) and all(of_labels)
