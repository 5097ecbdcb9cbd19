"""Read numbers as people write them: with any decimal mark, a currency, a unit or a bound, or as a duration."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pytimeparse2

from ladle.data.items import Array
from ladle.data.sources.tables.cells import Cells, Stored
from ladle.data.sources.tables.dates import time_of_day
from ladle.data.table import Column
from ladle.errors import LadleError
from ladle.media import has_media_suffix

if TYPE_CHECKING:
    from pint import UnitRegistry

MARKS = {"point": ".", "comma": ","}
DIGITS = {
    mark: re.compile(rf"([1-9]\d{{0,2}}([{other} ']\d\d)*([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+")
    for mark, other in (".,", ",.")
}
MONEY = r"[a-z]{0,2}[$¢-¥₠-₿元円]|usd|eur|gbp|inr|chf|cad|aud|jpy|cny|brl|sek|pln|rs\.?|kr\.?|zł"
SIGNS = rf"(?:[-+<>=≤≥~≈()* ]|{MONEY}|(?:less|more) than|(?:or|and) (?:more|less)|under|over|about|approx\.?|ca\.)*"
UNIT = r"[%°'\"]|°?[^\W\d_][\w/.]{0,11}(?: [^\W\d_]{1,8})?"
QUANTITY = re.compile(rf"({SIGNS})([.,]?\d(?:[\d.,' ]*\d)?[.,]?)(e[-+]?\d+)?\+? ?({UNIT})??({SIGNS})", re.IGNORECASE)
SCALES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "G": 1e9, "mn": 1e6, "bn": 1e9, "cr": 1e7, "crore": 1e7}
SCALES |= {"thousand": 1e3, "lakh": 1e5, "million": 1e6, "billion": 1e9, "万": 1e4, "亿": 1e8}
HOURS, MINUTES = "h:mm", "mm:ss"  # The units of durations, which say what `12:30` means. Both are read as seconds.
LONGEST = 60  # Characters.


class Written(NamedTuple):
    values: dict[str, float]  # The cell's value under each decimal mark that it could have.
    unit: str = ""

    @property
    def is_unclear(self) -> bool:
        return len(set(self.values.values())) > 1


@lru_cache(2**16, typed=True)
def parse(cell: str) -> Written | None:
    """Return what a cell could mean as a number. A bound such as `>200` is that number, and brackets negate."""
    if isinstance(cell, Stored) and isinstance(cell.value, Real | Decimal):
        return Written(dict.fromkeys(DIGITS, float(cell.value)))
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'").replace("\u2013", "-")
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    if len(text) > LONGEST or has_media_suffix(text) or not (found := QUANTITY.fullmatch(text)):
        return None
    before, digits, exponent, unit, after = found.groups("")
    is_negative = "-" in before or ("(" in before and ")" in after) or (after == "-" and digits[-1].isdigit())
    values = {
        mark: float("-" * is_negative + re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".") + exponent)
        for mark, pattern in DIGITS.items()
        if pattern.fullmatch(digits)
    }
    return Written(values, unit if len(unit) < 4 else unit.lower().rstrip("s.")) if values else None


def is_number(cell: str) -> bool:
    """Say whether a cell is a number and nothing else."""
    return not re.search(r"[^-+\u2212\d\s.,'\u2019\uff0e\uff0deE]|^[eE]|[eE]$", cell) and parse(cell) is not None


def numbers_in(cell: str) -> list[str]:
    """Return the entries of a list of numbers in brackets or with spaces between. Any other cell has none."""
    entries = cell.strip("[]").replace(",", " ").split() if cell.startswith("[") else cell.split()
    return entries if all(map(is_number, entries[:3])) else []


def _seconds(cell: str, unit: str) -> float | None:
    """Return the length of a duration, or how long after midnight a time is."""
    if isinstance(cell, Stored) and isinstance(cell.value, timedelta):
        return cell.value.total_seconds()
    if (isinstance(cell, Stored) and isinstance(cell.value, time)) or re.fullmatch(r"(?i)[\d:]+ ?[ap]\.?m\.?", cell):
        return None if (clock := time_of_day(cell)) is None else clock.total_seconds()
    text = re.sub(r"^P(\d+D)?T| and", r"\1", cell[:LONGEST])
    return (
        pytimeparse2.parse(text, granularity="minutes" if unit == HOURS else "seconds") if text[:1].isdigit() else None
    )


def _written(cells: Cells) -> Iterable[str]:
    """Return the cells that show how a column is written. Where all are plain numbers, a sample does."""
    return cells.counts if cells.numbers is None else cells.sample


def notation(column: Column, cells: Cells) -> Column:
    """Return a column with the unit that most of its cells have, and with what a percentage means in it."""
    if any(parse(cell) is None and _seconds(cell, HOURS) is not None for cell in _written(cells)):
        pairs = [int(cell.split(":")[0]) for cell in cells.counts if re.fullmatch(r"\d+:\d\d(\.\d+)?", cell)]
        has_hours = any(cell.count(":") == 2 for cell in cells.counts)
        return replace(column, unit=MINUTES if has_hours and max(pairs, default=0) > 24 else HOURS)
    found = [one for one in map(parse, _written(cells)) if one]
    units = [unit for unit, _ in Counter(one.unit for one in found if one.unit not in ("", "%")).most_common(3)]
    are_scales = set(units) <= SCALES.keys() and (units != ["m"] or re.search(MONEY, "".join(cells.sample)))
    bare = [abs(min(one.values.values())) for one in found if not one.unit]
    in_points = cells.format != "%" and bool(bare) and np.median(bare) > 1  # Among such numbers, 10% is 10.
    return replace(column, unit="" if are_scales else units[0], per_cent=1 if in_points else 100)


def marks_shown(cells: Cells) -> set[str]:
    """Return the decimal marks that some cell proves. `1,5` proves the comma, and `1,500` nothing."""
    return {min(one.values) for one in map(parse, _written(cells)) if one and len(one.values) == 1}


def decimal_mark(cells: Cells, saved: str, of_table: set[str], delimiter: str, origin: str) -> str:
    """Return the mark by which `1,234` is read in a column, or '' if nothing shows one.

    The column's own cells decide, or else the training table's, the other columns', or how the numbers look.
    """
    shown, written = marks_shown(cells) or of_table, [(cell, one) for cell in _written(cells) if (one := parse(cell))]
    unclear = [cell for cell, one in written if one.is_unclear]
    if not unclear:
        return saved or (min(shown) if len(shown) == 1 else "")
    used, other = ",." if "," in unclear[0] else ".,"
    if not shown and used == "." and (delimiter == "," or (delimiter != ";" and not saved)):
        shown = {"."}  # This is how programs write.
    if saved and (not shown or saved in shown):
        return saved
    if len(shown) == 1 and not saved:
        return min(shown)
    beside_hundreds = any(re.fullmatch(r"\D*[1-9]\d\d\D*", cell) for cell, _ in written)
    is_round = all(re.search(r"[.,]000", cell) for cell in unclear) or re.match(rf"\(?-?({MONEY})", unclear[0])
    if not shown and (beside_hundreds or (is_round and used == ",")):
        return other
    if not shown and used == "," and delimiter == ";":
        return ","
    point, comma = (f"{value:g}" for value in dict(written)[unclear[0]].values.values())
    raise LadleError(
        f"In {origin}, {unclear[0]} could be {point} or {comma}. "
        "Set data.decimal (for the other verbs, --decimal) to point for the first, or to comma for the second."
    )


def read_numbers(cells: Cells, column: Column) -> Array:
    """Return a column's values, with NaN for a cell that is no number. One that fits only one mark is read by that."""

    def number(cell: str) -> float:
        if column.unit in (HOURS, MINUTES):
            return np.nan if (seconds := _seconds(cell, column.unit)) is None else seconds
        if (written := parse(cell)) is None:
            return np.nan
        value = written.values.get(column.style, next(iter(written.values.values())))
        return value / column.per_cent if written.unit == "%" else _converted(value, written.unit, column.unit)

    return cells.numbers if cells.numbers is not None and column.style != "," else cells.map(number)


def _converted(value: float, unit: str, wanted: str) -> float:
    if not wanted:
        return value * SCALES.get(unit, SCALES.get(unit.lower(), 1) if len(unit) > 1 else 1)
    factor, shift = (1, 0) if unit.lower() in ("", wanted.lower()) else _conversion(unit, wanted)
    return value * factor + shift if shift else value * factor


@lru_cache(1024)
def _conversion(unit: str, wanted: str) -> tuple[float, float]:
    """Return the factor and the shift from one unit to another, which are NaN if there is no way."""
    for spell in (str, str.lower, str.upper):
        with contextlib.suppress(Exception):  # Pint has many errors for what is no unit.
            zero, one = (_units().convert(value, spell(unit), spell(wanted)) for value in (0.0, 1.0))
            return one - zero, zero
    return np.nan, np.nan


@cache
def _units() -> "UnitRegistry[float]":
    import pint

    return pint.UnitRegistry()
