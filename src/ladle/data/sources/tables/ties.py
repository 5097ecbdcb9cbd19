"""Find the columns that tie a table's rows to each other: whom or what each row is about, and when it was recorded.

Rows with such ties are not independent, and a random split of them gives a score that new rows will not get.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from ladle.data.items import Array
from ladle.data.sources.tables import names
from ladle.data.sources.tables.columns import Columns
from ladle.errors import LadleError

LEAST_NAMED = 5  # Things, where the column's name says that they are things. Fewer cannot be split.
LEAST_UNNAMED = 10  # Things, where only the column's values say so.
LEAST_TIMES = 5
MOST_UNORDERED_DAYS = 20 * 365  # Unordered dates that span more than this are taken for dates of birth.
CODE = re.compile(r"(\D+?)[ _#-]?\d+")
TOKEN = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f-]{8,}|\S+@\S+\.\w+", re.IGNORECASE)  # A hash, a UUID or an address.


def find_group(columns: Sequence[int], typed: Columns) -> list[int]:
    """Return the column that says whom or what the rows are about, followed by any that only say it again.

    Of several, the one with the plainest evidence wins, and then the one with the fewest things.
    """
    ranked = [(rank, column) for column in columns if (rank := _evidence(column, typed))]
    if not ranked:
        return []
    _, group = max(ranked, key=lambda one: (one[0], -len(set(typed.grid.columns[one[1]]))))
    own = typed.grid.columns[group]

    def lies_within(column: int) -> bool:
        return len(set(zip(typed.grid.columns[column], own, strict=True))) == len(set(typed.grid.columns[column]))

    return [group, *(column for _, column in ranked if column != group and lies_within(column))]


def _evidence(column: int, typed: Columns) -> int:
    """Rank how surely a column names things that recur, from 0 for not at all to 3."""
    name, cells = typed.grid.header[column], typed.grid.columns[column]
    if names.speaks_of_categories(name) or names.speaks_of_time(name):
        return 0
    is_being, is_id = names.is_of(name, names.BEINGS), names.is_id(name) or names.is_of(name, names.THINGS)
    if not (is_being or is_id or column == 0 or typed.content(column) in ("category", "name")):
        return 0
    is_whole = typed.content(column) == "number" and all(cell.removesuffix(".0").isdecimal() for cell in cells.sample)
    if not (is_whole or typed.content(column) in ("category", "name")):
        return 0
    counts = cells.counts
    recurring = sum(count for count in counts.values() if count > 1) / len(cells)
    if len(counts) < LEAST_NAMED or recurring < 0.05:
        return 0
    if is_being:
        return 3
    if is_id:  # A `device` may be one of "mobile" and "tablet", and a `subject` one of "maths" and "music".
        return 2 * (names.has_id_word(name) or all(re.search(r"\d", cell) for cell in counts))
    if len(counts) < LEAST_UNNAMED or recurring < 0.5:
        return 0
    return int(_numbers_blocks(cells) if is_whole else _are_codes(list(counts)))


def _numbers_blocks(cells: Iterable[str]) -> bool:
    """Tell whether the rows come in blocks that are numbered from 0 or 1."""
    blocks = [cell.removesuffix(".0") for cell, _ in groupby(cells)]
    return any(blocks == [str(number) for number in range(start, start + len(blocks))] for start in (0, 1))


def _are_codes(values: Sequence[str]) -> bool:
    """Tell `P001, P002` and hashes from the grades `A1, B2` and from `type 1, type 2`."""
    prefixes = {found[1].lower() if (found := CODE.fullmatch(value)) else "" for value in values}
    is_numbered = len(prefixes) == 1 and bool(prefix := min(prefixes))
    is_numbered = is_numbered and not (names.speaks_of_categories(prefix) or names.speaks_of_time(prefix))
    return is_numbered or all(map(TOKEN.fullmatch, values))


def find_time(columns: Sequence[int], typed: Columns) -> list[int]:
    """Return the columns that say when each row was recorded, if the rows are a history."""
    columns = [column for column in columns if not names.is_personal_date(typed.grid.header[column])]
    stamps = [[c] for c in columns if typed.content(c) == "date" or _holds_stamps(c, typed)]
    calendar = [c for name in ("year", "month", "day") for c in typed.grid.named([name])[:1] if c in columns]
    has_calendar = calendar[:1] == typed.grid.named(["year"])[:1] != [] and all(
        typed.content(c) == "number" for c in calendar
    )
    best, found = (False, False), []
    for candidate in [*stamps, *[calendar] * has_calendar]:
        times = read_times(candidate, typed)
        known = times[~np.isnan(times)]
        if len(known) < 0.9 * len(times) or len(np.unique(known)) < LEAST_TIMES:
            continue
        steps = np.sign(np.diff(known))
        is_ordered = abs(steps.sum()) >= 0.8 * np.abs(steps).sum()
        is_recent = typed.content(candidate[0]) != "date" or np.ptp(known) <= MOST_UNORDERED_DAYS
        # A `year` out of order is that of a car or a film, and not that of the record.
        is_likely = candidate is not calendar and (is_recent or typed.grid.plain_header[candidate[0]] in names.TIMES)
        if (is_ordered, is_likely) > best:
            best, found = (is_ordered, is_likely), candidate
    return found


def _holds_stamps(column: int, typed: Columns) -> bool:
    """Tell whether a column holds Unix times."""
    if not names.speaks_of_time(typed.grid.header[column]) or typed.content(column) != "number":
        return False
    return all(re.fullmatch(r"1\d{9}(\d{3})*([.,]\d+)?", cell) for cell in typed.grid.columns[column].sample)


def read_times(columns: Sequence[int], typed: Columns) -> Array:
    """Return a number for each row that grows with time, or NaN. With several columns, the first counts most."""
    times = np.zeros(len(typed.grid))
    for column in columns:
        if typed.content(column) not in ("date", "number"):
            grid = typed.grid
            raise LadleError(
                f"In {grid.path}, data.time needs dates or numbers, and {grid.listed([column])} has neither."
            )
        times = times * 10_000 + typed.values(column)[:, 0]
    return times
