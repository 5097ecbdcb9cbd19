"""Numbers as they are written in different countries."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

from ladle.data.items import Array
from ladle.data.labels import MISSING
from ladle.errors import LadleError

WIDE_DIGITS = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {"\uff0e": ".", "\uff0d": "-"}
TIDY = str.maketrans(
    {**WIDE_DIGITS, "\u2212": "-", "\u00a0": None, "\u202f": None, " ": None, "'": None, "\u2019": None}
)
STYLES = {
    ".": re.compile(r"[+-]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?"),
}
UNITS = re.compile(r"[$€£¥₹₩%]")
TRUTH = {"true": 1.0, "false": 0.0}


def is_number(cell: str) -> bool:
    return any(style.fullmatch(cell.translate(TIDY)) for style in STYLES.values())


def is_numeric(sample: Sequence[str]) -> bool:
    """Whether a column holds numbers, or lists of them, give or take a few slips."""
    cells = [cell.strip("[] ").partition(", ")[0] for cell in sample if cell.lower() not in MISSING]
    return bool(cells) and sum(is_number(cell) or cell.lower() in TRUTH for cell in cells) >= 0.8 * len(cells)


def read_numbers(columns: Sequence[Sequence[str]], delimiter: str, origin: str) -> Array:
    """Rows by columns, with NaN where a cell is not a number. A column of lists gives a column for each entry."""
    columns = [part for column in columns for part in _unlisted(column)]
    has_commas = any("," in "".join(column) for column in columns)
    mark = _decimal_mark(columns, "," if delimiter == ";" else "", origin) if has_commas else "."
    return np.column_stack([_read(column, mark) for column in columns])


def read_amounts(columns: Sequence[Sequence[str]], usual_mark: str, origin: str) -> Array:
    """Like `read_numbers`, for labels. They may have a currency, and their own digits may not show the decimal mark."""
    columns = [[without_units(cell) for cell in column] for column in columns]
    mark = _decimal_mark(columns, usual_mark, origin)
    return np.column_stack([_read(column, mark) for column in columns])


def without_units(cell: str) -> str:
    return UNITS.sub("", cell).strip()


def shown_mark(columns: Sequence[Sequence[str]]) -> str:
    """The decimal mark, if some columns leave no doubt of it."""
    sure, _ = _evidence(columns)
    return next(iter(sure)) if len(sure) == 1 else ""


def _unlisted(column: Sequence[str]) -> list[Sequence[str]]:
    if not next(filter(None, column), "").startswith("["):
        return [column]
    rows = [cell.strip("[]").replace(",", " ").split() for cell in column]
    length = int(np.bincount([len(row) for row in rows]).argmax())
    return list(zip(*(row if len(row) == length else [""] * length for row in rows), strict=True))


def _evidence(columns: Sequence[Sequence[str]]) -> tuple[dict[str, str], str]:
    """For each decimal mark a number that proves it, and a number such as `1,234` that could have either."""
    sure, unsure = dict[str, str](), ""
    for cell in dict.fromkeys(cell.translate(TIDY) for column in columns for cell in column):
        marks = [mark for mark, style in STYLES.items() if style.fullmatch(cell)]
        if len(marks) == 1:
            sure.setdefault(marks[0], cell)
        elif marks and "," in cell:
            unsure = cell
    return sure, unsure


def _decimal_mark(columns: Sequence[Sequence[str]], usual: str, origin: str) -> str:
    """`1,234` could be either, so the other numbers decide, or else what is `usual` in this table."""
    sure, unsure = _evidence(columns)
    if len(sure) == 2:
        raise LadleError(f"{origin} mixes decimal points and commas, as in {sure['.']} and {sure[',']}. Use one.")
    if unsure and not sure and not usual:
        raise LadleError(f"{origin} has numbers such as {unsure}, whose comma could mean two things. Write 1234.5.")
    return next(iter(sure), usual or ".")


def _read(column: Sequence[str], mark: str) -> Array:
    if mark == ".":
        with contextlib.suppress(ValueError):
            return np.array(column, np.float64)
    plain = str.maketrans({",": None} if mark == "." else {".": None, ",": "."})

    def number(cell: str) -> float:
        return float(cell.translate(plain)) if STYLES[mark].fullmatch(cell) else TRUTH.get(cell.lower(), np.nan)

    return np.array([number(cell.translate(TIDY)) for cell in column])
