"""Read the cells of a table: delimited text, JSON Lines, a workbook or Parquet."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ladle.console import log
from ladle.data.items import BadItem
from ladle.data.labels import as_list
from ladle.data.reading import AS_FOUND, Reading
from ladle.data.sources.tables import workbooks
from ladle.data.sources.tables.cells import Cells, Line, as_cell
from ladle.data.sources.tables.delimited import line_count, split_table
from ladle.data.text_files import Encoding, Read, read_text
from ladle.errors import LadleError, listed

if TYPE_CHECKING:
    import pyarrow as pa

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", *workbooks.SUFFIXES, *JSON_SUFFIXES)
MOST_ROWS = 5_000_000
MOST_BYTES = 2 * 10**9
FASTTEXT_LABEL = re.compile(r"__label__(\S+)\s*")


class Sheet(NamedTuple):
    """A file's lines, without the space round each cell. Those of a large CSV go on in `rest`, by column."""

    lines: list[Line]
    delimiter: str = ""
    rest: Sequence["pa.ChunkedArray"] = ()
    guessed_encoding: str | None = None
    formats: Mapping[int, str] = {}  # Those of a workbook's columns.

    def column(self, place: int, start: list[str]) -> Cells:
        if not self.rest:
            return Cells(start, self.formats.get(place, ""))
        import pyarrow as pa

        rest = self.rest[place].chunks if place < len(self.rest) else [pa.nulls(len(self.rest[0]), pa.string())]
        return Cells(pa.chunked_array([[cell or None for cell in start], *rest], pa.string()))


def read_table(path: Path, reading: Reading = AS_FOUND) -> list[Line]:
    """Return the lines that hold anything, without any empty cells at their ends."""
    return [line.trimmed() for line in read_sheet(path, reading, by_line=True).lines if any(line.cells)]


def read_sheet(path: Path, reading: Reading, by_line: bool = False) -> Sheet:
    if (suffix := path.suffix.lower()) in workbooks.SUFFIXES:
        lines, formats = workbooks.read_workbook(path, MOST_BYTES, reading)
        limit(path, len(lines))
        return Sheet(lines, formats=formats)
    text, guessed, _, utf8 = text_of(path, reading.text_encoding)
    if suffix in JSON_SUFFIXES or FASTTEXT_LABEL.match(text):
        limit(path, line_count(text))
        return Sheet(_json_lines(path, text) if suffix in JSON_SUFFIXES else _fasttext(text), guessed_encoding=guessed)
    return Sheet(
        *split_table(text, path.name, b"" if by_line else utf8 or text.encode(), partial(limit, path)), guessed
    )


def read_parquet(path: Path) -> dict[str, Cells]:
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.parquet

    def cells(column: pa.ChunkedArray) -> Cells:
        if pa.types.is_timestamp(kind := column.type):  # Python's own types end at microseconds.
            return Cells(pyarrow.compute.local_timestamp(column).cast(pa.timestamp("us"), safe=False))
        if getattr(kind, "unit", "") == "ns":
            column = column.cast(pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us"), safe=False)
        is_plain = pa.types.is_primitive(kind) or pa.types.is_string(kind)
        return Cells(column if is_plain and kind != pa.float16() else list(map(as_cell, column.to_pylist())))

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            limit(path, file.metadata.num_rows)
            table = file.read().flatten()
    except (OSError, pa.ArrowException) as error:
        raise LadleError(f"{path} is damaged, or is not a Parquet file: {error}") from error
    if binary := [field.name for field in table.schema if "binary" in str(field.type)]:
        if any(name.endswith(".bytes") for name in binary):  # Hugging Face keeps pictures and sounds like this.
            raise LadleError(
                f"{path} holds files inside it, in {listed(binary)}. Only pictures and sounds are read from there."
            )
        log.info(f"Leaving out {listed(binary)} of {path.name}, which hold bytes.")
    return {name.strip(): cells(table[at]) for at, name in enumerate(table.column_names) if name not in binary}


def text_of(path: Path, encoding: Encoding) -> Read:
    try:
        read = read_text(path, MOST_BYTES, encoding)
    except BadItem as error:
        raise LadleError(f"Cannot read the table {path}: {error}.") from error
    if read.warning:
        log.warning(f"{path.name} {read.warning}")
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
            value = json.loads(
                source.strip(), parse_float=lambda text: as_cell(float(text), text), parse_constant=lambda _: None
            )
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
