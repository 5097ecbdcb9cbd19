"""A table as named columns, from a file or from a pandas or Polars frame. Without a header, columns are numbered."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

import numpy as np

from ladle.console import log
from ladle.data.labels import MISSING
from ladle.data.reading import AS_FOUND, Reading
from ladle.data.sources.tables import formats, names
from ladle.data.sources.tables.cells import Line, Numbers, as_cell
from ladle.data.sources.tables.header import find_header
from ladle.data.sources.tables.numbers import is_number
from ladle.data.text_files import Encoding
from ladle.errors import LadleError, NotThere, counted, listed

SAMPLE = 200
MOST_FOOTERS = 5
FOOTER = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|average|mean|合计|总计|итого", re.IGNORECASE)


class Series(Protocol):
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
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]  # Each row's place in the file.
    has_header: bool
    delimiter: str = ""
    guessed_encoding: str | None = None

    @classmethod
    def read(cls, path: Path, reading: Reading = AS_FOUND) -> Self:
        """Read a file. The names of the columns that the reading expects help to tell a header from a row."""
        if path.suffix.lower() == ".parquet":
            return cls._of_columns(path, _parquet(path))
        lines, delimiter, guessed = formats.read_cells(path, reading)
        filled = [line.trimmed() for line in lines if any(line.cells)]
        if not filled:
            raise LadleError(f"{path} has no rows.")
        is_json = path.suffix.lower() in formats.JSON_SUFFIXES
        place, has_header = (0, True) if is_json else find_header(filled, reading.names())
        first, last = filled[place], filled[-1]
        if place:
            log.info(f"Leaving out {counted(place, 'line')} above the table in {path.name}: {filled[0].cells[0][:40]}")
        header = next(line.cells for line in lines if line.number == first.number) if has_header else []
        # A row of empty cells is a row. An empty line is one only in a table of one column.
        rows = [
            line.trimmed()
            for line in lines
            if first.number + has_header <= line.number <= last.number and (line.cells or len(header) == 1)
        ]
        if has_header:  # Files that were joined end to end repeat it.
            rows = [row for row in rows if row.cells != first.cells]
        if not rows:
            raise LadleError(f"{path} has no rows.")
        written = Counter(len(line.cells) for line in lines if line.cells).most_common(1)[0][0]
        return replace(cls._of_rows(path, header, rows, delimiter, written), guessed_encoding=guessed)

    @classmethod
    def _of_rows(cls, path: Path, header: list[str], rows: list[Line], delimiter: str, written: int) -> Self:
        """`written` is how many cells most lines have, with the empty ones at their end."""
        if len(header) == 1 and delimiter:  # With nothing to separate, a delimiter is text.
            rows = [Line(row.number, [delimiter.join(row.cells)]) for row in rows]
        lengths = Counter(len(row.cells) for row in rows if row.cells)
        usual = lengths.most_common(1)[0][0]
        if header and usual == len(header) + 1 and all(row.cells[:1] and row.cells[0].isdigit() for row in rows):
            header = ["", *header] if len({row.cells[0] for row in rows}) == len(rows) else header  # R's row names.
        width = len(header) or max(usual, min(written, max(lengths)))
        if long := next((row for row in rows if len(row.cells) > width), None):
            raise LadleError(
                f"{path}, line {long.number}: it has {len(long.cells)} cells, and the table has {width} columns. "
                f"Put quotes round any cell that holds {delimiter!r}, and give every column a name."
            )
        columns: list[Sequence[str]] = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
        columns += [("",) * len(rows)] * (width - len(columns))
        return cls(path, header or _numbered(width), columns, [row.number for row in rows], bool(header), delimiter)

    @classmethod
    def of_frame(cls, frame: Frame) -> Self:
        if len(set(frame.columns)) < len(frame.columns):
            raise LadleError("The DataFrame has several columns of one name. Rename them.")
        columns = {str(name).strip(): _cells(frame[name]) for name in frame.columns}
        return cls._of_columns(Path("the DataFrame"), columns)

    @classmethod
    def of_values(cls, name: str, columns: Mapping[str, Sequence[object]]) -> Self:
        return cls._of_columns(Path(name), {key: [*map(as_cell, values)] for key, values in columns.items()})

    @classmethod
    def of_row(cls, name: str, values: Mapping[str, object]) -> Self:
        return cls.of_values(name, {key: [value] for key, value in values.items()})

    @classmethod
    def _of_columns(cls, path: Path, columns: Mapping[str, Sequence[str]]) -> Self:
        if not (count := len(next(iter(columns.values()), ()))):
            raise LadleError(f"{path} has no rows.")
        return cls(path, list(columns), list(columns.values()), range(1, count + 1), True)

    @classmethod
    def of_lines(cls, path: Path, encoding: Encoding) -> Self:
        """A file with one text on each line."""
        lines = formats.text_of(path, encoding).text.rstrip().split("\n")
        return cls._of_columns(path, {"text": [line.strip() for line in lines]})

    def with_labels(self, labels: "Grid", expected: Collection[str]) -> Self:
        """From a table of their own, row by row. A column that both have, such as an id, has to agree."""
        if len(labels.lines) != len(self.lines):
            raise LadleError(
                f"{self.path} has {len(self.lines):,} rows, and its labels in {labels.path} have {len(labels.lines):,}."
            )
        own = dict(zip(labels.header, labels.columns, strict=True))
        if labels.has_header and len(own) > 1:
            for name in own.keys() & set(self.header):
                if list(own.pop(name)) != list(self.columns[self.header.index(name)]):
                    raise LadleError(f"{self.path} and {labels.path} differ in the column '{name}'. Sort both by it.")
        own = {name: cells for name, cells in own.items() if not names.is_row_number(name)}
        header = ["label"] if len(own) == 1 and not (labels.has_header and own.keys() & set(expected)) else list(own)
        return replace(self, header=[*self.header, *header], columns=[*self.columns, *own.values()])

    def without_idle_rows(self) -> Self:
        """Without those that are empty, and any totals or notes at the end."""
        is_filled = np.zeros(len(self.lines), bool)
        for cells in self.columns:
            if not is_filled.all():
                is_filled |= np.fromiter(map(bool, cells), bool)
        kept = np.flatnonzero(is_filled).tolist()
        footers: list[str] = []
        while len(footers) < MOST_FOOTERS and len(kept) > 2 and self._is_footer(kept[-1]):
            footers.insert(0, f"line {self.lines[kept[-1]]:,} ({self.columns[0][kept[-1]]})")
            kept.pop()
        if footers:
            log.warning(f"Leaving out {counted(len(footers), 'total or note')} below {self.path}: {listed(footers)}.")
        if len(kept) == len(self.lines):
            return self
        columns = [
            Numbers(c.values[kept]) if isinstance(c, Numbers) else [c[row] for row in kept] for c in self.columns
        ]
        return replace(self, columns=columns, lines=[self.lines[row] for row in kept])

    def _is_footer(self, row: int) -> bool:
        """It starts with a word below nothing but numbers, or with one such as `Total` that no row above has."""
        cell, above = self.columns[0][row], self.columns[0][: max(1, row - MOST_FOOTERS)]
        if cell.lower() in MISSING or is_number(cell):
            return False
        if FOOTER.fullmatch(cell.rstrip(":")):
            return cell not in self.columns[0][:row]
        return len(above) >= MOST_FOOTERS and all(is_number(other) for other in above if other)

    def sample(self, column: int) -> list[str]:
        """Cells that are not blank, from all over the column."""
        cells = self.columns[column]
        if len(some := [cell for cell in cells[:: len(cells) // SAMPLE + 1] if cell]) > SAMPLE / 4:
            return some
        some = [cell for cell in cells if cell]
        return some[:: len(some) // SAMPLE + 1]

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
        if len(found) > 1:
            raise LadleError(f"{self.path} has several columns named '{name}'. Give {key} as a number from 1.")
        if not found and not (name.isdecimal() and 1 <= int(name) <= len(self.header)):
            raise NotThere(f"{self.path} has no column '{name}' for {key}. Its columns are: {self.listed()}.")
        return found[0] if found else int(name) - 1

    def listed(self, columns: Iterable[int] | None = None) -> str:
        chosen = range(len(self.header)) if columns is None else columns
        return listed((self.header[column] or f"the unnamed column {column + 1}" for column in chosen), 12)


def _numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def _cells(series: Series) -> Sequence[str]:
    values = np.asarray(series)
    return Numbers(values) if values.dtype.kind in "iuf" and values.ndim == 1 else list(map(as_cell, series.to_list()))


def _parquet(path: Path) -> dict[str, Sequence[str]]:
    import pyarrow as pa
    import pyarrow.parquet

    def cells(column: pa.ChunkedArray) -> Sequence[str]:
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return Numbers(column.to_numpy())
        if getattr(column.type, "unit", "") == "ns":  # Python's own types end at microseconds.
            is_moment, is_span = pa.types.is_timestamp(column.type), pa.types.is_duration(column.type)
            coarser = (
                pa.timestamp("us", column.type.tz) if is_moment else pa.duration("us") if is_span else pa.time64("us")
            )
            column = column.cast(coarser, safe=False)
        return list(map(as_cell, column.to_pylist()))

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            formats.limit(path, file.metadata.num_rows)
            table = file.read().flatten()
    except (OSError, pa.ArrowException) as error:
        raise LadleError(f"{path} is damaged, or is not a Parquet file: {error}") from error
    if binary := [field.name for field in table.schema if "binary" in str(field.type)]:
        if any(name.endswith(".bytes") for name in binary):  # Hugging Face keeps pictures and sounds like this.
            raise LadleError(
                f"{path} holds files inside it, in {listed(binary)}. Save them as files and name those, "
                "or give ladle.train what datasets.load_dataset returns."
            )
        log.info(f"Leaving out {listed(binary)} of {path.name}, which hold bytes.")
    table = table.drop_columns(binary)
    return {name.strip(): cells(column) for name, column in zip(table.column_names, table.columns, strict=True)}
