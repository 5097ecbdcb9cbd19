"""Read the cells of a CSV, TSV, JSON Lines or xlsx file. All cells are text, so `007` and `NA` stay as they are."""

import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ladle.console import log
from ladle.data.charsets import read_text
from ladle.data.items import BadItem
from ladle.data.sources.tables.delimited import Line, split_table
from ladle.errors import LadleError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods", *JSON_SUFFIXES)
MOST_ROWS = 5_000_000
MOST_BYTES = 2 * 10**9


def read_table(path: Path) -> list[Line]:
    """The lines that hold anything, with the space round each cell and any empty cells at the end left out."""
    return read_cells(path)[0]


def read_cells(path: Path) -> tuple[list[Line], str]:
    """As `read_table`, with the delimiter. It is empty for a format that has none."""
    suffix, delimiter = path.suffix.lower(), ""
    if suffix in (".xls", ".ods"):
        raise LadleError(f"Cannot read {suffix} files. Save {path} as xlsx or CSV.")
    if suffix == ".xlsx":
        lines = _workbook(path)
    elif suffix in JSON_SUFFIXES:
        lines = _json_lines(path, _text(path))
    else:
        lines, delimiter = split_table(_text(path))
    for line in lines:
        line.cells[:] = map(str.strip, line.cells)
        while line.cells and not line.cells[-1]:
            line.cells.pop()
    return [line for line in lines if line.cells], delimiter


def _text(path: Path) -> str:
    try:
        text, guess = read_text(path, MOST_BYTES)
    except BadItem as error:
        raise LadleError(f"Cannot read the table {path}: {error}.") from error
    if guess:
        log.info(f"{path.name} is not UTF-8. Reading it as {guess}.")
    _limit(path, max(text.count("\n"), text.count("\r")))
    return text


def _limit(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise LadleError(f"{path} has {rows:,} lines, and the limit is {MOST_ROWS:,}. Train on a part of it.")


def _json_lines(path: Path, text: str) -> list[Line]:
    """A header with every key, then the objects. A file may also be one array of objects."""
    whole = re.match(r"\s*\[\s*\{", text)
    records: list[tuple[int, Any]] = []
    for number, source in enumerate([text] if whole else re.split(r"\r\n?|\n", text), 1):
        try:
            value = json.loads(source.strip() or "{}", parse_float=str, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            raise LadleError(f"{path}, line {getattr(error, 'lineno', 1) + number - 1}: this is not JSON.") from error
        records += enumerate(value, 1) if whole else [(number, value)]
    if odd := [number for number, record in records if not isinstance(record, dict)]:
        raise LadleError(f'{path}, line {odd[0]}: expected an object, such as {{"path": "a.jpg", "label": "cat"}}.')
    rows = [(number, dict(_fields(record))) for number, record in records]
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    return [Line(0, names.copy()), *(Line(number, [row.get(name, "") for name in names]) for number, row in rows)]


def _fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _as_text(value)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _workbook(path: Path) -> list[Line]:
    """The first sheet that holds anything."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            if (size := sum(member.file_size for member in packed.infolist())) > MOST_BYTES:
                raise LadleError(f"{path} unpacks to {size:,} bytes, and the limit for a table is {MOST_BYTES:,}.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size.
                lines = [Line(number, [*map(_shown, row)]) for number, row in enumerate(sheet.iter_rows(), 1)]
                if any(any(line.cells) for line in lines):
                    if len(book.worksheets) > 1:
                        log.info(f"{path.name} has several sheets. Reading '{sheet.title}'.")
                    return lines
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise LadleError(f"{path} is damaged, or is not an xlsx workbook: {error}.") from error
    return []


def _shown(cell: Any) -> str:
    """The number 7 in the format 000 is what a person sees as 007."""
    text, style = _as_text(cell.value), cell.number_format or ""
    return text.zfill(len(style)) if text.isdigit() and set(style) == {"0"} else text
