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
UNIT = r"[%°'\"]|[°/]?[^\W\d_][\w/.]{0,11}(?: [^\W\d_]{1,8}\.?)?"
QUANTITY = re.compile(rf"({SIGNS})([.,]?\d(?:[\d.,' ]*\d)?[.,]?)(e[-+]?\d+)?\+? ?({UNIT})??({SIGNS})", re.IGNORECASE)
SCALES = {"k": 1e3, "thousand": 1e3, "lac": 1e5, "lakh": 1e5, "mn": 1e6, "million": 1e6, "cr": 1e7, "crore": 1e7}
SCALES |= {"bn": 1e9, "billion": 1e9, "万": 1e4, "亿": 1e8}
LETTERS = {"m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12}  # They may also be metres, bytes, grams or tonnes.
SCALED = "1"  # The unit of a column in which they are scales.
HOURS, MINUTES = "h:mm", "mm:ss"  # The units of durations, which say what `12:30` means. Both are read as seconds.
COMMON = 0.1  # A unit that a smaller share of the cells has is a slip.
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
    if after == "-" and len(digits) == 1:  # It is a grade.
        return None
    is_negative = "-" in before or ("(" in before and ")" in after) or (after == "-" and digits[-1].isdigit())
    unit = "" if unit in ("st", "nd", "rd", "th") else unit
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
    import pytimeparse2

    text = re.sub(r"^P(\d+D)?T| and", r"\1", cell[:LONGEST])
    return (
        pytimeparse2.parse(text, granularity="seconds" if unit == MINUTES else "minutes")
        if re.match(r"\d.*[:a-zA-Z]", text)
        else None
    )


def _written(cells: Cells) -> Iterable[str]:
    """Return the cells that show how a column is written. Where all are plain numbers, a sample does."""
    return cells.counts if cells.numbers is None else cells.sample


def notation(column: Column, cells: Cells) -> Column:
    """Return a column with the unit that most of its cells have, and with what a percentage means in it."""
    counts = cells.counts if cells.numbers is None else Counter(cells.sample)
    units, least = Counter[str](), COMMON * counts.total()
    for cell, count in counts.items():
        written = parse(cell)
        units[written.unit if written else "" if _seconds(cell, HOURS) is None else HOURS] += count
    if units[HOURS] >= least:
        pairs = [int(cell.split(":")[0]) for cell in counts if re.fullmatch(r"\d+:\d\d(\.\d+)?", cell)]
        hours = [(_seconds(cell, HOURS) or 0) / 3600 for cell in counts if cell.count(":") == 2 or "h" in cell]
        return replace(column, unit=MINUTES if pairs and hours and np.median(pairs) > 2 * max(hours) else HOURS)
    common = [unit for unit, count in units.most_common() if unit and count >= least]
    is_scale = re.search(MONEY, "".join(cells.sample)) or any(
        unit.isupper() or unit.lower() in SCALES for unit in common
    )
    if common and is_scale and all(unit.lower() in SCALES | LETTERS for unit in common):
        common = [SCALED]
    if _has_points(cells):  # Among such numbers, 10% is 10.
        return replace(column, unit=next((unit for unit in common if unit != "%"), ""), per_cent=1)
    if common == ["%"] and any(one.unit == "%" and max(one.values.values()) > 100 for one in map(parse, counts) if one):
        common = []  # So a plain 1.5 in another table may well be 150%.
    return replace(column, unit=next(iter(common), ""))


def _has_points(cells: Cells) -> bool:
    """Say whether a column's plain numbers are too large to be shares."""
    bare = [abs(min(one.values.values())) for one in map(parse, cells.sample) if one and not one.unit]
    return cells.format != "%" and bool(bare) and bool(np.median(bare) > 1)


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

    is_timed, plain = column.unit in (HOURS, MINUTES), 100 if column.unit == "%" and _has_points(cells) else 1

    def number(cell: str) -> float:
        if is_timed or (written := parse(cell)) is None:
            seconds = _seconds(cell, column.unit) if column.unit else None
            return np.nan if seconds is None else seconds if is_timed else _converted(seconds, "second", column.unit)
        value = written.values.get(column.style, next(iter(written.values.values())))
        if written.unit in ("", "%"):
            return value / (column.per_cent if written.unit else plain)
        return _converted(value, written.unit, column.unit)

    if cells.numbers is None or column.style == "," or is_timed:
        return cells.map(number)
    return cells.numbers if plain == 1 else cells.numbers / plain


def _converted(value: float, unit: str, wanted: str) -> float:
    if wanted in ("", "%", SCALED):
        return value * (SCALES | LETTERS if wanted == SCALED else SCALES).get(unit.lower(), np.nan)
    factor, shift = (1, 0) if unit.lower() == wanted.lower() else _conversion(unit, wanted)
    return value * factor + shift


def unit_name(unit: str) -> str:
    """Return what a column's numbers count, for people."""
    return {HOURS: "seconds", MINUTES: "seconds", SCALED: "", "%": ""}.get(unit, unit)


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
