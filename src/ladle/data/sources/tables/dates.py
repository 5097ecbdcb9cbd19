"""Dates as they are written in different countries."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.data.labels import MISSING
from ladle.errors import LadleError

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)|[12]\d{3}-(0\d|1[012])$")
YEAR_LAST = re.compile(r"(\d\d?)(?:[-/.](\d\d?)[-/.]\d{4}|/(\d\d?)/\d\d)(?!\d)")
WITH_NAME = re.compile(rf"(\d\d?[ -]{MONTH}[ -]|{MONTH} \d\d?,? )\d{{2,4}}\b", re.IGNORECASE)
EPOCH = datetime(1970, 1, 1)


def are_dates(sample: Sequence[str]) -> bool:
    cells = [cell for cell in sample if cell.lower() not in MISSING]
    return bool(cells) and sum(not np.isnan(_days(cell, "day")) for cell in cells) >= 0.8 * len(cells)


def day_or_month_first(column: Sequence[str], origin: str) -> str:
    """`day`, `month`, or nothing if no date shows it. `01/02/2024` could be either, so the other dates decide."""
    dates = [found for cell in dict.fromkeys(column) if (found := YEAR_LAST.match(cell))]
    if any(int(date[1]) > 12 or "." in date[0] for date in dates):
        return "day"
    if dates and all(int(date[2] or date[3]) <= 12 for date in dates):
        log.warning(f"In {origin}, {dates[0][0]} is taken as month, day, year. If not, write dates as 2024-12-31.")
    return "month" if dates else ""


def check_order(column: Sequence[str], first: str, origin: str) -> None:
    """Of another table than the one that `first` comes from. Dates with points always have the day first."""
    dates = [found for cell in dict.fromkeys(column) if (found := YEAR_LAST.match(cell)) and "." not in found[0]]
    parts = {date[0]: (int(date[1]), int(date[2] or date[3])) for date in dates}
    unclear = next((date for date, (a, b) in parts.items() if a != b and max(a, b) <= 12), None)
    if unclear and (not first or any((b if first == "day" else a) > 12 for a, b in parts.values())):
        raise LadleError(
            f"In {origin}, dates are not written as in training, so {unclear} could mean two things. "
            "Write them as 2024-12-31."
        )


def read_dates(column: Sequence[str], first: str) -> Array:
    """The days since 1970, by the clock of the place. NaN where a cell is not a date."""
    known = {cell: _days(cell, first) for cell in set(column)}
    return np.array([known[cell] for cell in column])


def _days(cell: str, first: str) -> float:
    from dateutil.parser import parse

    date = None
    if is_year_first := bool(YEAR_FIRST.match(cell)):
        with contextlib.suppress(ValueError):
            date = datetime.fromisoformat(cell)  # It is fifty times faster.
    if date is None and (is_year_first or YEAR_LAST.match(cell) or WITH_NAME.match(cell)):
        with contextlib.suppress(ValueError, OverflowError):
            is_day_first = not is_year_first and (first == "day" or "." in cell[:3])
            date = parse(cell, default=EPOCH, dayfirst=is_day_first, ignoretz=True)
    return np.nan if date is None else (date.replace(tzinfo=None) - EPOCH).total_seconds() / 86_400
