"""Read the lines of a table: delimited text, JSON Lines or a workbook."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ladle.console import log
from ladle.data.items import BadItem
from ladle.data.labels import as_list
from ladle.data.reading import AS_FOUND, Reading
from ladle.data.sources.tables import workbooks
from ladle.data.sources.tables.cells import Line, Number, as_cell
from ladle.data.sources.tables.delimited import split_table
from ladle.data.text_files import Encoding, Read, read_text
from ladle.errors import LadleError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", *workbooks.SUFFIXES, *JSON_SUFFIXES)
MOST_ROWS = 5_000_000
MOST_BYTES = 2 * 10**9
FASTTEXT_LABEL = re.compile(r"__label__(\S+)\s*")


def read_table(path: Path, reading: Reading = AS_FOUND) -> list[Line]:
    """The lines that hold anything, without any empty cells at their ends."""
    return [line.trimmed() for line in read_cells(path, reading)[0] if any(line.cells)]


def read_cells(path: Path, reading: Reading) -> tuple[list[Line], str, str | None]:
    """The lines, without the space round each cell. Also the delimiter, if any, and the encoding, if it is a guess."""
    if (suffix := path.suffix.lower()) in workbooks.SUFFIXES:
        limit(path, len(lines := workbooks.read_workbook(path, MOST_BYTES, reading)))
        return lines, "", None
    text, guessed, _ = text_of(path, reading.text_encoding)
    if suffix in JSON_SUFFIXES:
        return _json_lines(path, text), "", guessed
    if FASTTEXT_LABEL.match(text):
        return _fasttext(text), "", guessed
    lines, delimiter = split_table(text, path.name)
    for line in lines:
        line.cells[:] = map(str.strip, line.cells)
    return lines, delimiter, guessed


def text_of(path: Path, encoding: Encoding) -> Read:
    try:
        read = read_text(path, MOST_BYTES, encoding)
    except BadItem as error:
        raise LadleError(f"Cannot read the table {path}: {error}.") from error
    if read.warning:
        log.warning(f"{path.name} {read.warning}")
    limit(path, max(read.text.count("\n"), read.text.count("\r")))
    return read


def limit(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise LadleError(f"{path} has {rows:,} lines, and the limit is {MOST_ROWS:,}. Train on a part of it.")


def _fasttext(text: str) -> list[Line]:
    lines = [Line(0, ["label", "text"])]
    for number, line in enumerate(text.split("\n"), 1):
        labels = FASTTEXT_LABEL.findall(line)
        label = as_list(labels) if len(labels) > 1 else "".join(labels)
        lines.append(Line(number, [label, FASTTEXT_LABEL.sub("", line).strip()]))
    return lines


def _json_lines(path: Path, text: str) -> list[Line]:
    """A header with every key, then the objects. A file may also be one array of objects."""
    whole = re.match(r"\s*\[\s*\{", text)
    records: list[tuple[int, object]] = []
    for number, source in enumerate([text] if whole else re.split(r"\r\n?|\n", text), 1):
        if not source.strip():
            continue
        try:
            value = json.loads(source.strip(), parse_float=Number, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            raise LadleError(f"{path}, line {getattr(error, 'lineno', 1) + number - 1}: this is not JSON.") from error
        records += enumerate(value, 1) if whole else [(number, value)]
    rows = []
    for number, record in records:
        if not isinstance(record, dict):
            raise LadleError(f'{path}, line {number}: expected an object, such as {{"path": "a.jpg", "label": "cat"}}.')
        rows.append((number, dict(_fields(record))))
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    return [Line(0, names), *(Line(number, [row.get(name, "") for name in names]) for number, row in rows)]


def _fields(record: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield (prefix + key).strip(), as_cell(value)
