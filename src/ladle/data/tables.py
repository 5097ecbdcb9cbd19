"""Read a text table as people and spreadsheets save it. Cells stay text."""

import codecs
import csv
import io
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ladle.errors import LadleError

DELIMITERS = "\t,;|"
SNIFFED_LINES = 200


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LadleError(f"Cannot read {path}: {error.strerror}.") from error
    encodings = ["utf-8-sig", "gb18030", "cp1252"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in content[:200]:
        encodings = ["utf-16-le" if content[0] else "utf-16-be"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text
    raise LadleError(f"{path} is not a text table. Save it as CSV in UTF-8.")


def read_table(path: Path) -> list[Line]:
    """The lines that hold anything, with the space round each cell and any empty cells at the end left out."""
    text = read_text(path)
    head = "\n".join(text.splitlines()[:SNIFFED_LINES])
    try:
        delimiter = max(DELIMITERS, key=lambda candidate: _regularity(_split(head, candidate)))
        return _split(text, delimiter)
    except csv.Error as error:
        raise LadleError(f"Cannot read the table {path}: {error}.") from error


def _split(text: str, delimiter: str) -> list[Line]:
    reader, lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append(Line(reader.line_num, cells))
    return lines


def _regularity(lines: list[Line]) -> tuple[int, int]:
    """How many lines have several cells, and the commonest number of those."""
    widths = Counter(len(line.cells) for line in lines if len(line.cells) > 1)
    return widths.total(), max(widths, key=lambda width: widths[width], default=0)
