"""Split delimited text into cells. Arrow reads the bulk of a large and regular file, and the `csv` module all else."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ladle.console import log
from ladle.data.sources.tables.cells import Line
from ladle.data.sources.tables.numbers import is_number
from ladle.errors import listed
from ladle.media import has_media_suffix

if TYPE_CHECKING:
    import pyarrow as pa

DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also serve as decimal marks.
SNIFFED_LINES = 200
HEAD = re.compile(r"(?:.*\n){500}")  # These lines show the delimiter and the header.

csv.field_size_limit(min(sys.maxsize, 2**31 - 1))  # By default it refuses a cell of over 128 kB.


def split_table(
    text: str, origin: str, utf8: bytes, limit: Callable[[int], None]
) -> tuple[list[Line], str, list["pa.ChunkedArray"]]:
    """Return the lines and the delimiter. Given the text as `utf8` too, the lines may go on in some columns.

    `limit` is told the number of lines before any slow work is done on them.
    """
    if utf8 and (head := HEAD.match(text)) and head.end() < len(text):
        lines, delimiter = _lines(head[0].rstrip("\r\n"), origin)
        if rest := _by_arrow(utf8, len(head[0].encode()), delimiter, len(lines[-1].cells)):
            limit(len(lines) + len(rest[0]))
            return lines, delimiter, rest
    limit(line_count(text))
    return *_lines(text, origin), []


def line_count(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _by_arrow(content: bytes, start: int, delimiter: str, width: int) -> list["pa.ChunkedArray"]:
    """Return the columns from a byte on, or none unless each line is a row of `width` cells with proper quotes."""
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv

    names = list(map(str, range(width)))
    cell = rf'("([^"\n]|"")*"|[^"\n{re.escape(delimiter)}]*)'
    valid = rf"^({cell}({re.escape(delimiter)}|\r?\n|$))*$"
    if (
        width < 2
        or delimiter == " "
        or (content.find(b'"', start) > 0 and not pyarrow.compute.match_substring_regex(content, valid).as_py())
    ):
        return []
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(content)[start:],
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ).columns
    except pa.ArrowInvalid:
        return []


def _lines(text: str, origin: str) -> tuple[list[Line], str]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = ["" if line.startswith("```") and "```" in lines[0] else line for line in lines]  # A Markdown fence.
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # Excel's hint.
        delimiter, lines[0] = declared[1], ""
    else:
        delimiter = _delimiter(lines)
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    found = _without_stray_quotes(lines, delimiter, origin)
    return [Line(number, [cell.strip() for cell in cells]) for number, cells in found], delimiter


def _delimiter(lines: list[str]) -> str:
    regularity = {delimiter: _regularity(lines, delimiter) for delimiter in DELIMITERS}
    best = max(regularity, key=regularity.__getitem__)
    # Words are parted by spaces too, so it takes numbers or files, and as many on every line.
    words = [line.split() for line in lines[:SNIFFED_LINES] if line.strip() and not line.startswith("#")]
    values = [is_number(word) or has_media_suffix(word) for line in words[-20:] for word in line[:50]]
    is_even = len({len(line) for line in words}) == 1 and len(words[0]) > 1
    return " " if regularity[best] < 0.5 and is_even and sum(values) >= len(values) / 2 else best


def _regularity(lines: list[str], delimiter: str) -> float:
    """The share of lines that have the commonest number of cells, if that is more than one."""
    widths = Counter(len(line.cells) for line, _, _ in islice(_records(lines, delimiter), SNIFFED_LINES) if line.cells)
    return max((count for width, count in widths.items() if width > 1), default=0) / (widths.total() or 1)


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[Line, int, bool]]:
    """Each record, how many lines it spans, and whether it is valid. One that is not ends with its first line."""
    done = 0
    while done < len(lines):
        first = done
        rest = (lines[at] + "\n" for at in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield Line(done + 1, cells), first + reader.line_num - done, True
                done = first + reader.line_num
        except csv.Error:
            yield Line(done + 1, _split_line(lines[done], delimiter)), 1, False
            done += 1


def _split_line(line: str, delimiter: str) -> list[str]:
    """A quote that does not enclose a whole cell is plain text."""
    mark = re.escape(delimiter)
    cells = re.findall(rf'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}', line + delimiter)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]


def _without_stray_quotes(lines: list[str], delimiter: str, origin: str) -> list[Line]:
    """Two stray quotes look like one cell of several lines, each of which shares a cell with some other row.

    They are taken as rows only in a file that has other stray quotes.
    """
    records = list(_records(lines, delimiter))
    is_valid = all(valid for _, _, valid in records)
    familiar: set[tuple[int, int, str]] = set()
    if any(span > 1 for _, span, _ in records):
        familiar.update(*(_placed(line.cells) for line, span, _ in records if span == 1 and len(line.cells) > 1))
    found, doubtful = [], []
    for line, span, _ in records:
        numbers = range(line.number, line.number + span) if span > 1 else range(0)
        parts = [Line(number, _split_line(lines[number - 1], delimiter)) for number in numbers if lines[number - 1]]
        could_be_rows = len(parts) > 1 and all(not familiar.isdisjoint(_placed(part.cells)) for part in parts)
        found += parts if could_be_rows and not is_valid else [line]
        if could_be_rows and is_valid:
            doubtful.append(f"{numbers[0]} to {numbers[-1]}")
    if doubtful:
        log.warning(
            f"In {origin}, quotes make one row of the lines {listed(doubtful, 3)}. "
            "If each line is meant as a row, remove those quotes."
        )
    return found


def _placed(cells: list[str]) -> list[tuple[int, int, str]]:
    return [(len(cells), place, cell) for place, cell in enumerate(cells) if cell]
