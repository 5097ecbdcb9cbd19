"""What a column holds, and the input columns of a table as numbers."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.data.labels import MISSING
from ladle.data.sources.tables import dates, numbers
from ladle.data.sources.tables.cells import Numbers
from ladle.data.sources.tables.grid import Grid
from ladle.data.table import Column, Table, fingerprint
from ladle.errors import NotThere

Content = Literal["numbers", "amounts", "lists", "dates", "categories", "names", "sentences"]
SENTENCE_WORDS = 6
SENTENCE_CHARACTERS = 40


def content_of(grid: Grid, column: int) -> Content:
    """Amounts have a unit, as `$5` does. Names are short, and hardly ever come twice."""
    if isinstance(cells := grid.columns[column], Numbers):
        return "numbers"
    if not (sample := [cell for cell in grid.sample(column) if cell.lower() not in MISSING]):
        return "categories"
    if numbers.list_length(sample):
        return "lists"
    if numbers.is_numeric(sample):
        return "numbers"
    if numbers.is_numeric([numbers.without_units(cell) for cell in sample]):
        return "amounts"
    if dates.are_dates(sample):
        return "dates"
    distinct = sum(cell.lower() not in MISSING for cell in set(cells))
    words = np.median([len(cell.split()) for cell in sample])
    is_long = words >= SENTENCE_WORDS or np.median([len(cell) for cell in sample]) > SENTENCE_CHARACTERS
    if is_long and distinct > sum(map(bool, cells)) / 10:
        return "sentences"
    return "names" if distinct > len(cells) / 2 else "categories"


def infer_columns(grid: Grid, contents: dict[int, Content]) -> tuple[Column, ...]:
    of_numbers = [grid.columns[column] for column, content in contents.items() if content in ("numbers", "amounts")]
    mark = _decimal_mark(grid, of_numbers)

    def inferred(column: int, content: Content) -> Column:
        name = grid.name_of(column)
        if content in ("numbers", "amounts"):
            return Column(name, "number", mark)
        if content == "lists":
            return Column(name, "number", "list", numbers.list_length(grid.sample(column)))
        if content == "dates":
            return Column(name, "date", dates.day_or_month_first(grid.columns[column], f"{grid.path}, column {name}"))
        return Column(name, "category")

    return tuple(inferred(column, content) for column, content in contents.items())


def _decimal_mark(grid: Grid, columns: Sequence[Sequence[str]]) -> str:
    """Semicolons between the cells speak for a decimal comma, unless there are only points."""
    usual = "," if grid.delimiter == ";" else ""
    if usual and not numbers.have_commas(columns):
        proofs, unclear = numbers.Evidence.of(columns)
        if unclear and not proofs:
            log.warning(f"In {grid.path}, {unclear} is taken to have a decimal point. If not, remove such points.")
            usual = "."
    return numbers.decimal_mark(columns, usual, str(grid.path))


def places_of(columns: Sequence[Column], grid: Grid) -> list[int]:
    """Where the training table's columns are in another. They go by their order only if one of the two has no names."""
    known = [column.name for column in columns]
    if len(grid.header) == len(known) and not (_are_names(known) and grid.has_header and _are_names(grid.header)):
        return list(range(len(known)))
    if numbered := [name for name in known if isinstance(name, int) and name > len(grid.header)]:
        raise NotThere(f"{grid.path} has {len(grid.header):,} columns, and the model reads column {numbered[-1]}.")
    return [name - 1 if isinstance(name, int) else grid.column("data.input", name) for name in known]


def _are_names(names: Sequence[str | int]) -> bool:
    """pandas counts from 0 where it is given none."""
    return any(isinstance(name, str) and name != str(place) for place, name in enumerate(names))


def read_values(grid: Grid, places: Sequence[int], columns: Sequence[Column], is_new: bool) -> Table:
    """`is_new` says that the columns were inferred from another table."""
    cells = [grid.columns[place] for place in places]
    marked = [(column.style, own) for column, own in zip(columns, cells, strict=True) if column.style in numbers.STYLES]
    if is_new and marked:
        numbers.check_mark([own for _, own in marked], marked[0][0], str(grid.path))
    parts, words, errors = [], dict[float, str](), dict[int, str]()
    for column, own in zip(columns, cells, strict=True):
        if is_new and column.kind == "date":
            dates.check_order(own, column.style, f"{grid.path}, column {column.name}")
        parts.append(values := _read(column, own, words).reshape(len(own), -1))
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
            if own[row].lower() not in MISSING:
                wanted = f"a list of {column.width} numbers" if column.style == "list" else f"a {column.kind}"
                errors.setdefault(row, f"'{own[row][:40]}' in column {column.name} is not {wanted}")
    array = np.hstack(parts)
    blank = dict.fromkeys(np.flatnonzero(np.isnan(array).all(axis=1)).tolist(), "it is blank")
    return Table(array, str(grid.path), columns, words, blank | errors)


def _read(column: Column, cells: Sequence[str], words: dict[float, str]) -> Array:
    """It adds any categories to `words`."""
    if column.kind == "date":
        return dates.read_dates(cells, column.style)
    if column.kind == "category":
        tidied = {cell: unicodedata.normalize("NFC", cell) for cell in set(cells) if cell.lower() not in MISSING}
        found = {cell: fingerprint(word) for cell, word in tidied.items()}
        words |= {found[cell]: word for cell, word in tidied.items()}
        return np.array([found.get(cell, np.nan) for cell in cells])
    if column.style != "list":
        return numbers.read_numbers(cells, column.style)
    gaps, rows = ["nan"] * column.width, map(numbers.numbers_in, cells)
    return np.stack([numbers.read_numbers(row if len(row) == column.width else gaps, ".") for row in rows])
