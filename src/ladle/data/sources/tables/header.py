"""Tell a table's header from the titles above it, and from a first row."""

from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from ladle.data.labels import MISSING
from ladle.data.sources.tables import names
from ladle.data.sources.tables.cells import Line
from ladle.data.sources.tables.numbers import is_number, numbers_in, parse
from ladle.media import has_media_suffix

MOST_TITLE_LINES = 20
SAMPLE = 2000
LEAST_ROWS = 5  # With fewer below it, nothing shows that a line is unlike the rows.
MOST_COLUMNS = 100  # From each end of a line, to go by.


def find_header(lines: list[Line], expected: Collection[str]) -> tuple[int, bool]:
    """The place of the header, or else of the first row, and whether it is a header. No line ends in a blank."""
    wanted = {names.plain(name) for name in expected}
    width = Counter(len(line.cells) for line in lines[:SAMPLE]).most_common(1)[0][0]
    known = names.KNOWN | {name for name in wanted if not name.isdecimal()}
    if all(name.isdecimal() and int(name) > width + 1 for name in wanted):  # Such as wavelengths, and not places.
        known |= wanted
    is_single = len(lines[0].cells) == 1 and names.plain(lines[0].cells[0]) in {*names.TEXTS, *names.FILES}
    if is_single and sum(len(line.cells) == 1 for line in lines[1:]) >= 0.1 * len(lines):
        return 0, True
    first_row = None
    for place, (_, cells) in enumerate(lines[:MOST_TITLE_LINES]):
        if wanted & known and wanted <= set(map(names.plain, cells)) and len(cells) >= width - 1:
            return place, True
        if cells[0].startswith("# ") or (width > 1 and sum(map(bool, cells)) == 1):
            continue
        below = lines[place + 1 : place + 1 + SAMPLE]
        is_named = any(names.plain(cell) in known and cell not in _column(below, at) for at, cell in enumerate(cells))
        is_named = is_named and cells.count("y") + cells.count("n") < 2  # Then they are answers.
        if is_named and len(cells) >= width - 1 and not _has_values(cells):
            return place, True
        is_row_with_gaps = sum(map(_is_value, cells)) > width / 2
        if first_row is None and (len(cells) >= width or is_row_with_gaps):
            first_row = place
        if first_row is not None and _has_values(cells):
            break
    place = first_row or 0
    return place, _stands_out(lines[place].cells, lines[place + 1 : place + 1 + SAMPLE])


def with_second_row(header: list[str], lines: list[Line]) -> list[str]:
    """Return the names if the next line is a header too, as one of units or a survey's is. Otherwise return none."""
    if len(lines) <= LEAST_ROWS or any(map(_is_value, cells := lines[0].cells)) or len(cells) > len(header):
        return []
    columns = [(cell, _column(lines[1:SAMPLE], at)) for at, cell in enumerate(cells) if cell.lower() not in MISSING]
    above_numbers = [
        cell for cell, below in columns if sum(map(is_number, below)) > 0.8 * len(below) and not parse(cell)
    ]
    above_labels = [cell for cell, below in columns if len(set(below)) <= min(20, len(below) / 5)]
    is_odd = len(above_numbers) + len(above_labels) > 1 if above_numbers else len({*above_labels}) < len(above_labels)
    if not is_odd or any(cell.lower() in map(str.lower, below) for cell, below in columns):
        return []
    pairs = zip_longest(header, cells, fillvalue="")
    return [top if top and header.count(top) == 1 else f"{top} {lower}".strip() for top, lower in pairs]


def _column(lines: list[Line], place: int) -> list[str]:
    return [line.cells[place] for line in lines if place < len(line.cells) and line.cells[place]]


def _is_value(cell: str) -> bool:
    return is_number(cell) or has_media_suffix(cell) or len(numbers_in(cell)) > 1


def _has_values(cells: list[str]) -> bool:
    """Whether a line is plainly a row. Numbers in order may be names, of pixels or of wavelengths."""
    numbers = [float(cell) for cell in cells if cell.replace(".", "", 1).isdecimal()]
    is_in_order = sorted(set(numbers)) in (numbers, numbers[::-1])
    is_scale = len(numbers) == sum(map(_is_value, cells)) and ((len(numbers) > 2 and is_in_order) or numbers == [0, 1])
    return any(map(_is_value, cells)) and not is_scale


def _stands_out(cells: list[str], rest: list[Line]) -> bool:
    """Whether a first line is a header: a word above numbers or files, or above labels a word that is none of them."""
    if len(cells) > 2 and cells == [str(number) for number in range(len(cells))]:
        return True
    places = [at for at, cell in enumerate(cells) if cell and min(at, len(cells) - at) <= MOST_COLUMNS]
    columns = [(cells[at], below) for at in places if (below := _column(rest, at))]
    of_values = [cell for cell, below in columns if sum(map(_is_value, below[:200])) >= 0.8 * len(below[:200])]
    if of_values:
        return sum(not _is_value(cell) for cell in of_values) > len(of_values) / 2
    of_labels = [
        cell.lower() not in map(str.lower, below) for cell, below in columns if len(set(below)) <= len(below) / 3
    ]
    return bool(of_labels) and all(of_labels)
