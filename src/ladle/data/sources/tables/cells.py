"""A column's cells keep the types that their file gave them. Those of a CSV are all text, so `007` stays as it is."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ladle.data.items import Array
from ladle.data.labels import MISSING, as_list
from ladle.errors import LadleError

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE = 200


class Line(NamedTuple):
    number: int
    cells: list[str]

    def trimmed(self) -> "Line":
        """Return the line without the empty cells at its end."""
        end = next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1]), 0)
        return self if end == len(self.cells) else Line(self.number, self.cells[:end])


class Stored(str):
    """This is the text of a cell that its file stores as a number, a date or the like. `value` is what is read."""

    value: object


def as_cell(value: object, written: str = "") -> str:
    """Return a value as text, by default as Python writes it, that remembers any other type."""
    if isinstance(value, str):
        return value if isinstance(value, Stored) else value.strip()
    if isinstance(value, bytes):
        raise LadleError("The table holds the bytes of files, which are not read. Save them as files, and name those.")
    if isinstance(value, list | tuple | np.ndarray):
        needs_quotes = any(isinstance(entry, str) and "," in entry for entry in value)
        return as_list(map(as_cell, value)) if needs_quotes else f"[{', '.join(map(as_cell, value))}]"
    text = written or str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)
    if text in ("None", "nan", "<NA>", "NaT"):
        return ""
    cell = Stored(text.lower() if isinstance(value, bool | np.bool_) else text)
    cell.value = value
    return cell


class Cells:
    """This is a column, as a list or as Arrow holds it. What Arrow cannot do is done once for each distinct cell."""

    def __init__(self, cells: "list[str] | pa.ChunkedArray", format: str = "") -> None:
        """`format` is `%` or `category` if the file says so."""
        self._cells, self.format = cells, format

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells if isinstance(self._cells, list) else self.map(lambda cell: cell, object).tolist())

    def __getitem__(self, row: int) -> str:
        return self._cells[row] if isinstance(self._cells, list) else as_cell(self._cells[row].as_py())

    def take(self, rows: Array) -> "Cells":
        cells = self._cells
        return Cells([cells[row] for row in rows] if isinstance(cells, list) else cells.take(rows), self.format)

    @cached_property
    def _encoded(self) -> tuple[list[str], Array]:
        if isinstance(self._cells, list) or not len(self):
            places: dict[tuple[type, str], int] = {}
            codes = np.array([places.setdefault((type(cell), cell), len(places)) for cell in self._cells], np.intp)
            return [cell for _, cell in places], codes
        encoded = self._cells.dictionary_encode("encode").combine_chunks()
        return list(map(as_cell, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()

    def map(self, function: Callable[[str], object], dtype: type = float) -> Array:
        distinct, codes = self._encoded
        return np.array([function(cell) for cell in distinct], dtype)[codes]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each cell occurs, gaps aside."""
        counts, (distinct, codes) = Counter[str](), self._encoded
        for cell, count in zip(distinct, np.bincount(codes).tolist(), strict=True):
            if cell.lower() not in MISSING:
                counts[cell] += count
        return counts

    @cached_property
    def filled(self) -> Array:
        """Whether each cell is not a gap."""
        plain = self.numbers if self.numbers is not None else self.moments
        return self.map(lambda cell: cell.lower() not in MISSING, bool) if plain is None else ~np.isnan(plain)

    @cached_property
    def sample(self) -> list[str]:
        """Cells that are not gaps, from all over the column."""
        rows = range(len(self)) if self.filled.all() else np.flatnonzero(self.filled)
        return [self[int(row)] for row in rows[:: len(rows) // SAMPLE + 1]]

    @cached_property
    def numbers(self) -> Array | None:
        """The values, if all cells are gaps or numbers as programs write them."""
        return self._cast("float64")

    @cached_property
    def moments(self) -> Array | None:
        """The values, if all cells are gaps or dates as ISO 8601 writes them."""
        return self._cast("timestamp[us]")

    def _cast(self, kind: str) -> Array | None:
        import pyarrow as pa
        import pyarrow.compute as pc

        if isinstance(cells := self._cells, list):
            cells = pa.array([cell.encode(errors="replace") for cell in cells], pa.string())
        is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        if not (
            pa.types.is_string(cells.type) or (is_number if kind == "float64" else pa.types.is_timestamp(cells.type))
        ):
            return None

        def without_gaps(some: pa.ChunkedArray) -> pa.ChunkedArray:
            return pc.if_else(pc.is_in(pc.ascii_lower(some), pa.array(MISSING)), None, some)

        for prepared in (lambda some: some, without_gaps):
            with contextlib.suppress(pa.ArrowInvalid):
                pc.cast(prepared(cells[:SAMPLE]), kind, safe=False)  # Most other columns fail here, and quickly.
                return pc.cast(prepared(cells), kind, safe=False).to_numpy(zero_copy_only=False)
        return None
