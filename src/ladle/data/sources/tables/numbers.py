"""Numbers as they are written in different countries."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ladle.data.items import Array
from ladle.data.labels import MISSING
from ladle.data.sources.tables.cells import Number, Numbers
from ladle.errors import LadleError, listed

WIDE_DIGITS = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {"\uff0e": ".", "\uff0d": "-"}
TIDY = str.maketrans({**WIDE_DIGITS, "\u2212": "-", **dict.fromkeys("\u00a0\u202f'\u2019", " ")})
STYLES = {
    ".": re.compile(r"[+-]? ?(([1-9]\d{0,2}([, ]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]? ?(([1-9]\d{0,2}([. ]\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?"),
}
TO_PLAIN = {".": str.maketrans("", "", ", "), ",": str.maketrans(",", ".", ". ")}
NAMES = {".": "point", ",": "comma"}
UNITS = re.compile(r"[$€£¥₹₩%]")
TRUTH = {"true": 1.0, "false": 0.0}


def is_number(cell: str) -> bool:
    cell = cell.translate(TIDY).strip()
    return any(style.fullmatch(cell) for style in STYLES.values())


def without_units(cell: str) -> str:
    return UNITS.sub("", cell).strip()


def numbers_in(cell: str) -> list[str]:
    """Of a list in brackets, or of numbers with spaces between. Any other cell has none."""
    entries = cell.strip("[]").replace(",", " ").split() if cell.startswith("[") else cell.split()
    return entries if all(map(is_number, entries[:3])) else []


def is_numeric(sample: Sequence[str]) -> bool:
    """Whether a column holds numbers, give or take a few slips."""
    cells = [cell for cell in sample if cell.lower() not in MISSING]
    if not cells or _as_python_writes(cells) is not None:
        return bool(cells)
    return sum(is_number(cell) or cell.lower() in TRUTH for cell in cells) >= 0.8 * len(cells)


def list_length(sample: Sequence[str]) -> int:
    """How many numbers each cell of a column lists, or 0."""
    if not any(" " in cell or cell.startswith("[") for cell in sample[:5]) or all(map(is_number, sample)):
        return 0
    counts = np.bincount([len(numbers_in(cell)) for cell in sample])
    return int(counts.argmax()) if counts.max() >= 0.8 * len(sample) else 0


class Evidence(NamedTuple):
    proofs: dict[str, str]  # For each decimal mark, a number that can have no other.
    unclear: str  # One that could have either, such as `1,234`.

    @classmethod
    def of(cls, columns: Iterable[Sequence[str]]) -> "Evidence":
        proofs, unclear = dict[str, str](), ""
        for column in columns:
            if isinstance(column, Numbers) or ("." in proofs and "," not in "".join(column)):
                continue
            for cell in dict.fromkeys(cell for cell in column if not isinstance(cell, Number)):
                if "." in cell or "," in cell:
                    marks = [mark for mark, style in STYLES.items() if style.fullmatch(_tidy(cell))]
                    if len(marks) == 1:
                        proofs.setdefault(marks[0], cell)
                    elif marks and "," not in unclear:
                        unclear = cell
        return cls(proofs, unclear)


def decimal_mark(columns: Sequence[Sequence[str]], usual: str, origin: str) -> str:
    """`1,234` could be either, so the other numbers decide, or else what is `usual` in such a table."""
    proofs, unclear = Evidence.of(columns)
    if len(proofs) == 2:
        raise LadleError(f"{origin} mixes decimal points and commas, as in {proofs['.']} and {proofs[',']}. Use one.")
    if "," in unclear and not proofs and not usual:
        raise LadleError(f"{origin} has numbers such as {unclear}, whose comma could mean two things. Write 1234.5.")
    return next(iter(proofs), usual or ".")


def have_commas(columns: Iterable[Sequence[str]]) -> bool:
    return any("," in "".join(column) for column in columns if not isinstance(column, Numbers))


def _is_unclear(cell: str) -> bool:
    has_mark = not isinstance(cell, Number) and ("." in cell or "," in cell)
    return has_mark and all(style.fullmatch(_tidy(cell)) for style in STYLES.values())


def check_mark(columns: Sequence[Sequence[str]], mark: str, origin: str) -> None:
    """A table with another mark than in training is read as long as none of its numbers could be mistaken."""
    if mark == "." and not have_commas(columns):
        return
    proofs = Evidence.of(columns).proofs
    cells = (cell for column in columns if not isinstance(column, Numbers) for cell in column)
    if proofs and mark not in proofs and (unclear := next(filter(_is_unclear, cells), "")):
        raise LadleError(
            f"The training table had a decimal {NAMES[mark]}, and {origin} has numbers such as "
            f"{listed(proofs.values())}, so {unclear} could mean two things. Write its numbers as in training."
        )


def read_numbers(column: Sequence[str], mark: str) -> Array:
    """With NaN where a cell is not a number. One that fits only the other decimal mark is read by that."""
    if isinstance(column, Numbers):
        return column.values.astype(np.float64)
    if mark == "." and (values := _as_python_writes(column)) is not None:
        return values

    def number(cell: str) -> float:
        cell = _tidy(cell)
        for own in (mark, *STYLES):
            if STYLES[own].fullmatch(cell):
                return float(cell.translate(TO_PLAIN[own]))
        return TRUTH.get(cell.lower(), np.nan)

    known = {cell: number(cell) for cell in set(column)}
    return np.array([float(cell) if isinstance(cell, Number) else known[cell] for cell in column])


def _as_python_writes(cells: Sequence[str]) -> Array | None:
    """The quick way. Python also takes `2024_01` for a number."""
    if "_" not in "".join(cells):
        with contextlib.suppress(ValueError):
            return np.array(cells, np.float64)
    return None


def _tidy(cell: str) -> str:
    return without_units(cell.translate(TIDY))
