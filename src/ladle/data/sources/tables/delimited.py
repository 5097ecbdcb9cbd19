"""Split delimited text into cells.

The `csv` module is not used, because one stray quote makes it swallow the following lines without a word.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also serve as decimal marks.
SNIFFED_LINES = 200
QUOTED_CELL = r' *"([^"{breaks}]*+(?:""[^"{breaks}]*+)*+)" *(?=[{delimiter}\n]|\Z)'


class Line(NamedTuple):
    number: int
    cells: list[str]


def split_table(text: str) -> tuple[list[Line], str]:
    """The lines, and the delimiter."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint.
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        delimiter = max(DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    return list(_split_stray_quotes(list(_records(text, delimiter)), delimiter)), delimiter


def _regularity(text: str, delimiter: str) -> float:
    """The share of lines that have the commonest number of cells, if that is more than one."""
    widths = Counter(len(line.cells) for line, _ in islice(_records(text, delimiter), SNIFFED_LINES))
    return max((count for width, count in widths.items() if width > 1), default=0) / (widths.total() or 1)


def _records(text: str, delimiter: str, multiline: bool = True) -> Iterator[tuple[Line, str]]:
    """Each record, with its source if that spans lines. A quote that does not enclose a whole cell is plain text."""
    mark = re.escape(delimiter)
    cell = re.compile(QUOTED_CELL.format(breaks="" if multiline else "\n", delimiter=mark) + f"|([^{mark}\n]*)")
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start) % (len(text) + 1)
        if text.find('"', start, end) < 0:
            cells = text[start:end].split(delimiter)
        else:
            cells, end = [], start - 1
            while not cells or text.startswith(delimiter, end):
                found = cell.match(text, end + 1)
                assert found is not None
                cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
                end = found.end()
        breaks = text.count("\n", start, end)
        yield Line(number, cells), text[start:end] if breaks else ""
        start, number = end + 1, number + 1 + breaks


def _split_stray_quotes(records: list[tuple[Line, str]], delimiter: str) -> Iterator[Line]:
    """Two stray quotes look like one cell of several lines. They are not, if each of those is a row like the others."""
    familiar: dict[tuple[int, int], set[str]] = defaultdict(set)
    if any(source for _, source in records):
        for (_, cells), source in records:
            for place, cell in enumerate([] if source else cells):
                familiar[len(cells), place].add(cell)

    def is_row(cells: list[str]) -> bool:
        return len(cells) > 1 and any(cell and cell in familiar[len(cells), place] for place, cell in enumerate(cells))

    for line, source in records:
        parts = [part for part, _ in _records(source, delimiter, multiline=False) if part.cells != [""]]
        if parts and all(is_row(part.cells) for part in parts):
            yield from (Line(line.number + part.number - 1, part.cells) for part in parts)
        else:
            yield line
