"""A table's cells are text, so that `007` and `NA` stay as they are. Those that a file stores as numbers say so."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np

from ladle.data.items import Array
from ladle.data.labels import as_list
from ladle.errors import LadleError


class Line(NamedTuple):
    number: int
    cells: list[str]

    def trimmed(self) -> "Line":
        """Without the empty cells at its end."""
        end = len(self.cells)
        while end and not self.cells[end - 1]:
            end -= 1
        return self if end == len(self.cells) else Line(self.number, self.cells[:end])


class Number(str):
    """A cell that was stored as a number. It has a decimal point, whatever mark the table's text has."""

    __slots__ = ()


class Numbers(Sequence[str]):
    """A whole column of them, which becomes text only where that is asked for."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(as_cell, self.values.tolist())

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice) -> "Numbers": ...
    def __getitem__(self, rows: int | slice) -> "str | Numbers":
        return Numbers(self.values[rows]) if isinstance(rows, slice) else as_cell(self.values[rows].item())


def as_cell(value: object) -> str:
    if isinstance(value, str):
        return value if isinstance(value, Number) else value.strip()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else Number(int(value) if value.is_integer() else value)
    if isinstance(value, int | np.integer):
        return Number(value)
    if isinstance(value, list | tuple | np.ndarray):
        needs_quotes = any(isinstance(entry, str) and "," in entry for entry in value)
        return as_list(map(as_cell, value)) if needs_quotes else f"[{', '.join(map(as_cell, value))}]"
    if isinstance(value, bytes):
        raise LadleError("The table holds the bytes of files, which are not read. Save them as files, and name those.")
    return "" if str(value) in ("None", "<NA>", "NaT") else str(value)  # The last two are gaps in pandas.
