"""Give each of a table's columns a type, from all of its cells, and read the input columns as numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Literal

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.data.labels import case_matters, entries_of, is_list, parts_tags
from ladle.data.privacy import LEAST_ITEMS
from ladle.data.reading import Reading
from ladle.data.sources.tables import dates, names, numbers
from ladle.data.sources.tables.cells import Cells
from ladle.data.sources.tables.grid import Grid
from ladle.data.store.parallel import in_parallel
from ladle.data.table import BLANK, Column, Table, fingerprint
from ladle.errors import NotThere, counted, listed

# Beside the types, a column may hold lists of numbers, or names, which are short and hardly ever come twice.
Content = Literal["number", "list", "date", "category", "set", "name", "text", "file", "ignore"]
MOSTLY = 0.8
LARGEST = float(np.finfo(np.float32).max)
MOST_MEMBERS, FEW_CODES = 250, 20
SENTENCE_WORDS, SENTENCE_CHARACTERS = 6, 40


class Columns:
    """These are the typed columns of one table. What the user has set comes first, and then what a model has saved."""

    def __init__(self, grid: Grid, reading: Reading) -> None:
        self.grid, self.reading = grid, reading
        self._found, self.column = cache(self._content), cache(self._column)
        list(in_parallel(lambda cells: cells.sample, grid.columns))  # Arrow converts several columns at once.
        known = reading.saved or reading.recorded
        self.saved = dict(zip(_places_of(known, grid), known, strict=True)) if known else {}
        given = {} if reading.saved else reading.columns or {}
        if reading.saved is not None or not reading.finds_ties:  # Other tables may lack some of the first's columns.
            given = {name: kind for name, kind in given.items() if grid.named([names.plain(name)])}
        self.given: dict[int, Content] = {grid.column("data.columns", name): kind for name, kind in given.items()}

    def content(self, place: int) -> Content:
        if saved := self.saved.get(place):
            return "list" if saved.style == "list" else saved.kind
        return self.given.get(place) or self._found(place)

    def _content(self, place: int) -> Content:
        cells, name = self.grid.columns[place], self.grid.header[place]
        if not (sample := cells.sample):
            return "number" if self.reading.saved == () else "category"
        recurs = cache(lambda: len(cells.counts) <= len(cells) / 2)
        if all(map(str.isdecimal, sample)) and self.reading.saved != ():
            is_padded = any(re.match(r"0\d\d", cell) for cell in sample) and not names.speaks_of_time(name)
            if names.is_postcode(name) or ((is_padded or cells.format == "category") and recurs()):
                return "category"
            if names.speaks_of_time(name) and all(len(cell) < 10 and dates.parse(cell) for cell in sample):
                is_serial = "date" in names.plain(name) and "since" not in names.plain(name) and min(sample) > "2"
                return "date" if is_serial or len(sample[0]) == 8 else "number"
        if cells.numbers is not None or cells.moments is not None:
            return "date" if cells.numbers is None else "number"
        if _list_length(sample):
            return "list"
        if _separator(cells) is not None:
            return "set"
        if np.mean([bool(dates.parse(cell)) and not cell.isdecimal() for cell in sample]) > 0.2:
            if _fits(cells, dates.read_dates(cells, Column("", "date"))):
                return "date"
        elif holds_numbers(cells):
            return "number"
        words = np.median([len(cell.split()) for cell in sample])
        is_long = words >= SENTENCE_WORDS or np.median([len(cell) for cell in sample]) > SENTENCE_CHARACTERS
        if is_long and len(cells.counts) > cells.counts.total() / 10:
            return "text"
        return "category" if recurs() else "name"

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the table's numbers prove."""
        of_numbers = (cells for place, cells in enumerate(self.grid.columns[:100]) if self.content(place) == "number")
        return set().union(*map(numbers.marks_shown, of_numbers))

    def usual_mark(self, places: Sequence[int]) -> str:
        """Return the decimal mark of some columns, as far as the user or the rest of the table says it."""
        if self.reading.decimal or len(self.marks) == 1:
            return numbers.MARKS.get(self.reading.decimal or "") or min(self.marks)
        has_commas = any("," in cell for place in places for cell in self.grid.columns[place].sample)
        return "," if self.grid.delimiter == ";" and has_commas else ""

    def number(self, place: int) -> Column:
        """Return how a column is read as numbers."""
        grid, cells, name = self.grid, self.grid.columns[place], self.grid.name_of(place)
        column = self.saved.get(place) or numbers.notation(Column(name, "number"), cells)
        origin, given = f"{grid.path}, column {name}", numbers.MARKS.get(self.reading.decimal or "")
        return replace(
            column, style=given or numbers.decimal_mark(cells, column.style, self.marks, grid.delimiter, origin)
        )

    def _column(self, place: int) -> Column:
        """Return how a column of values is read in this table, or refuse if that is ambiguous."""
        grid, reading, content = self.grid, self.reading, self.content(place)
        cells, name, origin = grid.columns[place], grid.name_of(place), f"{grid.path}, column {grid.name_of(place)}"
        saved = self.saved.get(place)
        if content == "list":
            return saved or Column(name, "number", "list", _list_length(cells.sample))
        if content == "number" or (reading.saved == () and not saved):
            return self.number(place)
        if content == "date":
            shown = (dates.orders_shown(one) for at, one in enumerate(grid.columns) if self.content(at) == "date")
            of_table = {min(orders) for orders in shown if len(orders) == 1}
            order = reading.dates or dates.date_order(cells, saved.style if saved else "", of_table, origin)
            column = replace(saved or Column(name, "date"), style=order)
            return column if saved else dates.with_century(column, cells, names.is_birth(str(name)))
        if content == "set" and not saved:
            column = Column(name, "set", _separator(cells) or ",")
            counts = Counter(member for cell in cells for member in _members(cell, column))
            members = sorted(member for member, count in counts.most_common(MOST_MEMBERS) if count >= LEAST_ITEMS)
            return replace(column, width=len(members), members=tuple(members)) if members else Column(name, "category")
        if not saved and names.is_postcode(str(name)) and all(map(str.isdecimal, cells.sample)):
            return Column(name, "category", "postcode", width=2)
        return saved or Column(name, "category", tidy=reading.tidy and not case_matters(cells.counts))

    def values(self, place: int) -> Array:
        """Return the numbers that stand for a column's cells, with a row for each."""
        cells, column = self.grid.columns[place], self.column(place)
        if column.kind == "date":
            return dates.read_dates(cells, column)[:, None]
        if column.kind == "category":
            keys = cells.map(lambda cell: fingerprint(key) if (key := column.key(cell)) else np.nan)[:, None]
            return np.column_stack([keys, numbers.read_numbers(cells, column)]) if column.width > 1 else keys
        gaps = [np.nan] * column.width
        if column.kind == "set":
            return cells.map(lambda cell: np.isin(column.members, _members(cell, column)) if column.key(cell) else gaps)
        if column.style == "list":
            return cells.map(lambda cell: _floats(own) if len(own := numbers.numbers_in(cell)) == len(gaps) else gaps)
        return numbers.read_numbers(cells, column)[:, None]

    def table(self, places: Sequence[int], is_strict: bool = False) -> Table:
        """Return some columns as numbers. A cell that does not fit its type is a gap, or else its row's error."""
        grid, columns = self.grid, [self.column(place) for place in places]
        array, start = np.empty((len(grid), sum(column.width for column in columns)), order="F"), 0
        words: list[dict[float, str]] = [{} for _ in places]
        odd, errors = list[str](), dict.fromkeys(np.flatnonzero(grid.is_blank).tolist(), BLANK)
        for place, column, own in zip(places, columns, words, strict=True):
            cells, values = grid.columns[place], array[:, start : (start := start + column.width)]
            values[:] = self.values(place)
            values[is_gap := ~((values < LARGEST) & (values > -LARGEST))] = np.nan
            if column.kind == "category":  # The commonest spelling comes last, and stays.
                spellings = [*cells.counts.most_common()[::-1], ("None", 0)]
                own |= {fingerprint(column.key(cell)): cell for cell, _ in sorted(spellings, key=lambda one: one[1])}
            elif len(rows := np.flatnonzero(is_gap.any(axis=1) & cells.filled)):
                odd.append(f"{counted(len(rows), 'cell')} such as '{cells[rows[0]][:40]}' in {column.name}")
                errors |= {
                    row: f"'{cells[row][:40]}' in {column.name} is not a {column.kind}"
                    for row in rows.tolist()
                    if is_strict
                }
        if odd and not is_strict:
            log.warning(f"In {grid.path.name}, these do not fit their column's type, and count as gaps: {listed(odd)}.")
        return Table(array, str(grid.path), columns, words, errors)


def holds_numbers(cells: Cells) -> bool:
    """Say whether a column holds numbers in one unit, give or take some words."""
    if not cells.sample or np.mean([bool(re.search(r"(?i)\d|true|false", cell)) for cell in cells.sample]) < 0.1:
        return False
    seems = np.isfinite(numbers.read_numbers(some := Cells(cells.sample), numbers.notation(Column("", "number"), some)))
    return seems.mean() > 0.1 and _fits(
        cells, numbers.read_numbers(cells, numbers.notation(Column("", "number"), cells))
    )


def _fits(cells: Cells, values: Array) -> bool:
    """Say whether most cells have a value, or most distinct ones: `not measured` may fill half of a column."""
    misfits = cells.take(np.flatnonzero(np.isnan(values) & cells.filled))
    if len(cells.counts) <= FEW_CODES:  # They may be codes, such as the stages 3A and 3B, or `<=50K` and `>50K`.
        is_bound = cells.map(lambda cell: bool(re.search(r"[<>≤≥]|\d\+", cell)), bool)
        are_alike = is_bound.any() and len(np.unique(values[~np.isnan(values)])) < len(cells.counts) - len(
            misfits.counts
        )
        if are_alike or any(count >= LEAST_ITEMS and cell[0].isdigit() for cell, count in misfits.counts.items()):
            return False
    return len(misfits) <= (1 - MOSTLY) * cells.filled.sum() or len(misfits.counts) <= len(cells.counts) / 10


def _floats(entries: list[str]) -> Array:
    try:
        return np.array(entries, float)
    except ValueError:
        return numbers.read_numbers(Cells(entries), Column("", "number"))


def _list_length(sample: Sequence[str]) -> int:
    """Return how many numbers each cell of a column lists, or 0."""
    if not any(" " in cell or cell.startswith("[") for cell in sample[:5]) or all(map(numbers.is_number, sample)):
        return 0
    counts = np.bincount([len(numbers.numbers_in(cell)) for cell in sample])
    is_single = counts.argmax() == 1 and not sample[0].startswith("[")
    return int(counts.argmax()) if counts.max() >= MOSTLY * len(sample) and not is_single else 0


def _members(cell: str, column: Column) -> list[str]:
    has_other = column.members and column.style not in cell and column.key(cell) not in column.members
    parts = entries_of(cell) if is_list(cell) else re.split(r"[,;|\n]", cell) if has_other else cell.split(column.style)
    return list(dict.fromkeys(filter(None, map(column.key, parts))))


def _separator(cells: Cells) -> str | None:
    """Return what parts the members of a column of sets, such as a survey's `1,2,5` or `bus;train`."""
    if all(map(is_list, sample := cells.sample)):
        return ","
    if all(re.fullmatch(r"[\d,]+", cell) for cell in sample):  # Codes are small and in order, and decimals are not.
        codes = [[int(code) for code in re.findall(r"\d+", cell)] for cell in cells.counts if "," in cell]
        are_ordered = all(own == sorted(set(own)) for own in codes) and len({own[-1] for own in codes if own}) > 1
        are_sets = (are_ordered and len(codes) > 2) or sum(len(own) > 2 for own in codes) > len(codes) / 10
        return "," if are_sets and not re.search(r"\d{3}|,0\d", " ".join(sample)) and parts_tags(",", sample) else None
    for separator in (one for one in "|;\n," if not any(numbers.parse(cell) and one in cell for cell in sample)):
        members = [member.strip() for cell in sample for member in cell.split(separator)]
        if len(members) > 1.05 * len(sample) and len(set(members)) < len(members) / 4 and parts_tags(separator, sample):
            return separator
    return None


def _places_of(columns: Sequence[Column], grid: Grid) -> list[int]:
    """Return where the training table's columns are in another. They go by their order only if either has no names."""
    known = [column.name for column in columns]
    if len(grid.header) == len(known) and not (_are_names(known) and grid.has_header and _are_names(grid.header)):
        return list(range(len(known)))
    if numbered := [name for name in known if isinstance(name, int) and name > len(grid.header)]:
        raise NotThere(f"{grid.path} has {len(grid.header):,} columns, and the model reads column {numbered[-1]}.")
    return [name - 1 if isinstance(name, int) else grid.column("data.input", name) for name in known]


def _are_names(names: Sequence[str | int]) -> bool:
    """pandas counts from 0 where it is given none."""
    return any(isinstance(name, str) and name != str(place) for place, name in enumerate(names))
