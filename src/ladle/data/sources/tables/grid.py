"""A table as named columns, from a file or from a pandas or Polars frame. Without a header, columns are numbered."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import Protocol, Self, runtime_checkable

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.data.labels import MISSING
from ladle.data.reading import AS_FOUND, Reading
from ladle.data.sources.tables import formats, names
from ladle.data.sources.tables.cells import Cells, Line, as_cell
from ladle.data.sources.tables.header import find_header, with_second_row
from ladle.data.sources.tables.numbers import is_number, parse
from ladle.data.text_files import Encoding
from ladle.errors import LadleError, NotThere, counted, listed

MOST_FOOTERS = 5
FOOTER = re.compile(
    r"(grand |sub)?totals?|sum|(gesamt)?summe|gesamt|average|mean|overall|合计|总计|итого", re.IGNORECASE
)


class Series(Protocol):
    dtype: object

    def to_list(self) -> list[object]: ...


@runtime_checkable
class Frame(Protocol):
    """What the DataFrames of pandas and Polars have in common."""

    columns: Sequence[object]

    def __getitem__(self, name: object) -> Series: ...

    def to_numpy(self) -> object: ...


@dataclass(frozen=True)
class Grid:
    path: Path
    header: list[str]
    columns: Sequence[Cells]
    has_header: bool = True
    delimiter: str = ""
    guessed_encoding: str | None = None

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise LadleError(f"{self.path} has no rows.")

    def __len__(self) -> int:
        return len(self.columns[0])

    @classmethod
    def read(cls, path: Path, reading: Reading = AS_FOUND) -> Self:
        """Read a file. The names of the columns that the reading expects help to tell a header from a row."""
        if path.suffix.lower() == ".parquet":
            return cls(path, list(stored := formats.read_parquet(path)), list(stored.values()))
        sheet = formats.read_sheet(path, reading)
        if not (filled := [line.trimmed() for line in sheet.lines if any(line.cells)]):
            raise LadleError(f"{path} has no rows.")
        is_json = path.suffix.lower() in formats.JSON_SUFFIXES
        place, has_header = (0, True) if is_json else find_header(filled, reading.names())
        if place:
            log.info(f"Leaving out {counted(place, 'line')} above the table in {path.name}: {filled[0].cells[0][:40]}")
        header = next(line.cells for line in sheet.lines if line.number == filled[place].number) if has_header else []
        while has_header and reading.tidy and not is_json and (joined := with_second_row(header, filled[place + 1 :])):
            log.info(
                f"Line {filled[place + 1].number} of {path.name} is part of its header. data.tidy=false undoes it."
            )
            header, place = joined, place + 1
        # A row of empty cells is a row. An empty line is one only in a table of one column.
        numbers = range(filled[place].number + has_header, (sheet.lines if sheet.rest else filled)[-1].number + 1)
        rows = [line.trimmed() for line in sheet.lines if line.number in numbers and (line.cells or len(header) == 1)]
        header, columns = _columns(path, header, rows, sheet)
        grid = cls(path, header, columns, has_header, sheet.delimiter, sheet.guessed_encoding)
        return grid._without_repeated_header() if has_header else grid

    def _without_repeated_header(self) -> Self:
        """Files that were joined end to end repeat it."""
        repeats = np.ones(len(self), bool)
        for name, cells in zip(self.header, self.columns, strict=True):
            if not repeats.any() or (name and cells.numbers is not None and not is_number(name)):
                return self
            repeats &= cells.map(name.__eq__, bool)
        return self._only(~repeats)

    def _only(self, kept: Array) -> Self:
        return self if kept.all() else replace(self, columns=[one.take(np.flatnonzero(kept)) for one in self.columns])

    @classmethod
    def of_frame(cls, frame: Frame) -> Self:
        if len(set(frame.columns)) < len(frame.columns):
            raise LadleError("The DataFrame has several columns of one name. Rename them.")
        header = [str(name).strip() for name in frame.columns]
        return cls(Path("the DataFrame"), header, [_cells(frame[name]) for name in frame.columns])

    @classmethod
    def of_values(cls, name: str, columns: Mapping[str, Sequence[object]]) -> Self:
        return cls(Path(name), list(columns), [Cells([*map(as_cell, values)]) for values in columns.values()])

    @classmethod
    def of_lines(cls, path: Path, encoding: Encoding) -> Self:
        """Read a file with one text on each line."""
        formats.limit(path, len(lines := formats.text_of(path, encoding).text.rstrip().split("\n")))
        return cls.of_values(str(path), {"text": lines})

    def with_labels(self, labels: "Grid", expected: Collection[str]) -> Self:
        """From a table of their own, row by row. A column that both have, such as an id, has to agree."""
        if len(labels) != len(self):
            raise LadleError(
                f"{self.path} has {len(self):,} rows, and its labels in {labels.path} have {len(labels):,}."
            )
        own = dict(zip(labels.header, labels.columns, strict=True))
        if labels.has_header and len(own) > 1:
            for name in own.keys() & set(self.header):
                if list(own.pop(name)) != list(self.columns[self.header.index(name)]):
                    raise LadleError(f"{self.path} and {labels.path} differ in the column '{name}'. Sort both by it.")
        own = {name: cells for name, cells in own.items() if not names.is_row_number(name)}
        header = ["label"] if len(own) == 1 and not (labels.has_header and own.keys() & set(expected)) else list(own)
        return replace(self, header=[*self.header, *header], columns=[*self.columns, *own.values()])

    @cached_property
    def is_blank(self) -> Array:
        """Whether each row holds nothing."""
        blank = np.ones(len(self), bool)
        for cells in self.columns:
            blank &= (
                (~cells.filled if cells.numbers is not None else cells.map("".__eq__, bool)) if blank.any() else False
            )
        return blank

    def without_idle_rows(self, tidy: bool) -> Self:
        """Return the table without its blank rows, and without any totals or notes at its end."""
        kept, footers = ~self.is_blank, list[str]()
        for row in np.flatnonzero(kept)[2:][::-1][:MOST_FOOTERS]:
            if not self._is_footer(row, tidy):
                break
            footers.insert(0, f"row {row + 1:,} ({self.columns[0][row]})")
            kept[row] = False
        if footers:
            log.warning(f"Leaving out {counted(len(footers), 'total or note')} below {self.path}: {listed(footers)}.")
        return self._only(kept)

    def _is_footer(self, row: int, tidy: bool) -> bool:
        """It starts with a word such as `Total` that no row above has, or with any word below nothing but numbers."""
        first, cell = self.columns[0], self.columns[0][row]
        if cell.lower() in MISSING or is_number(cell):
            return False
        if FOOTER.fullmatch(cell.rstrip(":")):
            return first.counts[cell] == 1
        above = first.take(np.arange(max(1, row - MOST_FOOTERS)))
        is_row = tidy and (parse(cell) or (all(cells[row] for cells in self.columns[1:]) and len(self.columns) > 1))
        return not is_row and len(above) >= MOST_FOOTERS and all(map(is_number, above.counts))

    @cached_property
    def plain_header(self) -> list[str]:
        return [names.plain(name) for name in self.header]

    @cached_property
    def _places(self) -> dict[tuple[bool, str], list[int]]:
        """By whether the name is the exact one or the plain one, and that name."""
        places = defaultdict(list)
        for column, (name, plain) in enumerate(zip(self.header, self.plain_header, strict=True)):
            places[True, name].append(column)
            places[False, plain].append(column)
        return dict(places)

    def named(self, wanted: Collection[str]) -> list[int]:
        return sorted(column for name in wanted for column in self._places.get((False, name), ()))

    def name_of(self, column: int) -> str | int:
        """That by which it is found in other tables: its name if it has one to itself, and else its number."""
        name = self.header[column]
        return name if self.has_header and name and len(self._places[True, name]) == 1 else column + 1

    def column(self, key: str, name: str) -> int:
        """By its name, or else by its number from 1."""
        found = self._places.get((True, name)) or self.named([names.plain(name)])
        found = found or [at for at, own in enumerate(self.header) if own.casefold() == name.casefold()]
        if len(found) > 1:
            raise LadleError(f"{self.path} has several columns named '{name}'. Give {key} as a number from 1.")
        if not found and not (name.isdecimal() and 1 <= int(name) <= len(self.header)):
            raise NotThere(f"{self.path} has no column '{name}' for {key}. Its columns are: {self.listed()}.")
        return found[0] if found else int(name) - 1

    def listed(self, columns: Iterable[int] | None = None) -> str:
        chosen = range(len(self.header)) if columns is None else columns
        return listed((self.header[column] or f"the unnamed column {column + 1}" for column in chosen), 12)


def _columns(path: Path, header: list[str], rows: list[Line], sheet: formats.Sheet) -> tuple[list[str], list[Cells]]:
    """Return the names and the cells of a table's columns, from its rows and from any rest that Arrow has read."""
    if len(header) == 1 and sheet.delimiter:  # With nothing to separate, a delimiter is text.
        rows = [Line(row.number, [sheet.delimiter.join(row.cells)]) for row in rows]
    if not (lengths := Counter(len(row.cells) for row in rows if row.cells)):
        return header, []
    usual, written = max(lengths, key=lengths.__getitem__), mode(len(line.cells) for line in sheet.lines if line.cells)
    if header and usual == len(header) + 1 and all(row.cells[:1] and row.cells[0].isdigit() for row in rows):
        header = ["", *header] if len({row.cells[0] for row in rows}) == len(rows) else header  # R's row names.
    width = len(header) or max(usual, min(written, max(lengths)), len(sheet.rest))
    if long := next((row for row in rows if len(row.cells) > width), None):
        raise LadleError(
            f"{path}, line {long.number}: it has {len(long.cells)} cells, and the table has {width} columns. "
            f"Put quotes round any cell that holds {sheet.delimiter!r}, and give every column a name."
        )
    width = max(width, len(sheet.rest))
    names = [*header, *[""] * (width - len(header))] if header else [str(place + 1) for place in range(width)]
    return names, [
        sheet.column(place, [row.cells[place] if place < len(row.cells) else "" for row in rows])
        for place in range(width)
    ]


def _cells(series: Series) -> Cells:
    import pyarrow as pa

    values, format = np.asarray(series), "category" if str(series.dtype) == "category" else ""
    if values.dtype.kind in "iuf" and values.ndim == 1:
        return Cells(pa.chunked_array([pa.array(values.astype(float) if values.itemsize < 8 else values)]), format)
    return Cells(list(map(as_cell, series.to_list())), format)
