"""Read dates as people write them. A column's cells together say in which order day, month and year come."""

import contextlib
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import lru_cache

import numpy as np

from ladle.data.items import Array
from ladle.data.sources.tables.cells import Cells
from ladle.data.table import Column
from ladle.errors import LadleError

ORDERS = ("dmy", "mdy", "ymd")
NUMERIC = re.compile(r"(\d{1,4})([-/.年]) ?(\d\d?)(?:\2|月) ?(\d{1,4})[.日]?(?:(?:T|[ ,_]+)(.+))?")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NAMED = re.compile(rf"\d\d?(th|st|nd|rd)?\W*{MONTH}\W*\d\d|\b{MONTH}\W+(\d{{4}}|\d\d?\D.*\d\d)", re.IGNORECASE)
EPOCH, DAY, EXCEL_EPOCH = datetime(1970, 1, 1), 86_400, 25_569
YEARS_AHEAD = 20  # Two digits may stand for a year this far in the future.
LEAST_TO_COMPARE, CLEARLY = 8, 3  # So many dates, which lie this many times closer by one order, decide for it.


@lru_cache(2**17)
def time_of_day(text: str) -> timedelta | None:
    from dateutil import parser

    with contextlib.suppress(ValueError, OverflowError):
        return (
            parser.parse(text, default=EPOCH, ignoretz=True) - EPOCH if re.search(r"(?i)\d:\d|[ap]\.?m", text) else None
        )
    return None


def _year(year: int, last_year: int) -> int:
    return year if year > 99 else last_year - (last_year - year) % 100


def parse(cell: str, last_year: int = Column.last_year) -> dict[str, float]:
    """Return a cell's days since 1970, by the clock of its place, under each order in which it is a date."""
    moments: dict[str, datetime] = {}
    cell = re.sub(rf"(?i)^(?={MONTH}-\d\d$)", "1-", re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", cell))  # Jan-21, and EXIF.
    if re.fullmatch(r"\d{5}(\.\d+)?|1\d{9}(\d{3})?", cell):  # It is a spreadsheet's serial number, or a Unix time.
        return dict.fromkeys(ORDERS, value - EXCEL_EPOCH if (value := float(cell)) < 1e5 else float(cell[:10]) / DAY)
    with contextlib.suppress(ValueError, OverflowError):
        if found := NUMERIC.fullmatch(cell):
            return _by_order(found, last_year) or _each(dict.fromkeys(ORDERS, datetime.fromisoformat(cell)))
        if found := re.fullmatch(r"(\d\d?)/(\d{4})", cell):
            moments = dict.fromkeys(ORDERS, datetime(int(found[2]), int(found[1]), 1))
        elif re.match(r"(19|20)\d\d(-\d\d$|\d{4}($|T))", cell):
            moments = dict.fromkeys(ORDERS, datetime.fromisoformat(cell + "-01" * (len(cell) == 7)))
        elif len(cell) < 60 and NAMED.search(cell):
            from dateutil import parser

            names = parser.parserinfo()
            names.convertyear = lambda year, century_specified=False: _year(year, last_year)  # type: ignore[method-assign]
            moments = dict.fromkeys(ORDERS, parser.parse(cell, names, default=EPOCH, ignoretz=True))
    return _each(moments)


def _by_order(found: re.Match[str], last_year: int) -> dict[str, float]:
    first, mark, middle, last, clock = found.groups()
    moments, after = {}, time_of_day(clock) if clock else timedelta()
    for order in ("dmy", "ymd") if mark == "." else ORDERS:
        parts = dict(zip(order, (first, middle, last), strict=True))
        is_version = mark == "." and len(first + middle + last) < 6
        if after is not None and len(parts["y"]) in (2, 4) and not is_version:
            with contextlib.suppress(ValueError):
                moments[order] = datetime(_year(int(parts["y"]), last_year), int(parts["m"]), int(parts["d"])) + after
    return _each(dict.fromkeys(ORDERS, moments["ymd"]) if len(first) == 4 and moments else moments)


def _each(moments: dict[str, datetime]) -> dict[str, float]:
    return {order: (moment.replace(tzinfo=None) - EPOCH).total_seconds() / DAY for order, moment in moments.items()}


def orders_shown(cells: Cells) -> set[str]:
    """Return the orders in which most cells are dates. That is all three where no cell depends on the order."""
    found = [] if cells.moments is not None else [parse(cell) for cell in cells.counts]
    counts = {order: sum(order in one for one in found) for order in ORDERS}
    return {order for order, count in counts.items() if count == max(counts.values())}


def date_order(cells: Cells, saved: str, of_table: set[str], origin: str) -> str:
    """Return the order by which `01/02/2024` is read in a column, or '' if nothing shows one.

    The column's own cells decide, or else the training table's, the other columns', or how close the dates lie.
    """
    shown = orders_shown(cells)
    if saved in shown or cells.moments is not None:
        return saved
    found = {cell: one for cell in cells.counts if (one := parse(cell))}
    unclear = [cell for cell, one in found.items() if len({one.get(order) for order in {*shown, saved}} - {None}) > 1]
    if not unclear:
        return min(shown) if len(shown) == 1 else saved
    if not saved:
        spreads = {order: _spread([one[order] for one in found.values() if order in one]) for order in sorted(shown)}
        shown = {order for order, spread in spreads.items() if not spread > CLEARLY * np.min([*spreads.values()])}
        shown = (shown & of_table) or shown
        shown = shown - {"ymd"} if len(shown) > 1 and "-" not in unclear[0] else shown  # Hardly anyone writes 24/12/31.
        if len(shown) == 1:
            return min(shown)
    days = {order: day for order, day in found[unclear[0]].items() if order in (*shown, saved)}
    meanings = " or ".join(f"{EPOCH + timedelta(day):%d %B %Y} ({order})" for order, day in days.items())
    raise LadleError(
        f"In {origin}, {unclear[0]} could be {meanings}. Set data.dates (for the other verbs, --dates) to that order."
    )


def _spread(days: list[float]) -> float:
    """Return the span of some dates times their widest gap. It is NaN if they are few, or are months of one year."""
    gaps = np.diff(np.unique(np.floor(days)))
    return np.nan if len(gaps) < LEAST_TO_COMPARE or (gaps.min() > 27 and gaps.sum() < 365) else gaps.sum() * gaps.max()


def with_century(column: Column, cells: Cells, is_past: bool) -> Column:
    """Return a column with the `last_year` by which its years lie closest together."""
    days, now = read_dates(cells, column), date.today().year
    years = np.unique((days[~np.isnan(days)] / 365.2425 + EPOCH.year).astype(int)) % 100
    choices = range(now if is_past else now + YEARS_AHEAD, now - 1, -1)
    return replace(column, last_year=min(choices, key=lambda last: np.ptp((last - years) % 100) if len(years) else 0))


def read_dates(cells: Cells, column: Column) -> Array:
    """Return the days since 1970, with NaN for a cell that is no date. One that fits only one order is read by that."""
    if cells.moments is not None:
        return np.where(cells.filled, cells.moments.view(np.int64) / 1e6 / DAY, np.nan)
    return cells.map(
        lambda cell: (days := parse(cell, column.last_year)).get(column.style, next(iter(days.values()), np.nan))
    )
