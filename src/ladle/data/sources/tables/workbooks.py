"""Read the table in an xlsx, xls or ods workbook, which may go on over several sheets."""

import warnings
import zipfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from ladle.console import log
from ladle.data.reading import Reading
from ladle.data.sources.split_names import split_in_name
from ladle.data.sources.tables import names
from ladle.data.sources.tables.cells import Line, as_cell
from ladle.errors import LadleError, listed, unknown

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
STYLED_ROWS = 50
TOP_ROWS = 25  # A sheet is judged by these.

Rows = list[list[str]]


def read_workbook(path: Path, most_bytes: int, reading: Reading) -> tuple[list[Line], dict[int, str]]:
    """Return the lines, and `%` for each column that is shown in per cent."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                if (size := sum(member.file_size for member in packed.infolist())) > most_bytes:
                    raise LadleError(f"{path} unpacks to {size:,} bytes, and the limit for a table is {most_bytes:,}.")
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        has_merges = reading.tidy and path.suffix.lower() not in (".ods", ".xlsb")  # calamine does not read theirs.
        loaded = (book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in book.sheet_names)
        sheets = {one.name: one for one in loaded if one.height}
        tops = {name: _as_text(one.to_python(skip_empty_area=False, nrows=TOP_ROWS)) for name, one in sheets.items()}
        hidden = [one.name for one in book.sheets_metadata if one.visible != SheetVisibleEnum.Visible]
        chosen, rows = _chosen(tops, hidden, reading) if sheets else [], Rows()
        styles: dict[int, str] = {}
        for name in chosen:
            own = _as_text(sheets[name].to_python(skip_empty_area=False))
            for (top, column), (bottom, _) in (has_merges and sheets[name].merged_cell_ranges) or ():
                for row in own[top + 1 : bottom + 1] if column < len(own[0]) else ():
                    row[column] = own[top][column]
            styles = _formats(path, name, len(own[0])) if path.suffix.lower() == ".xlsx" else {}
            for row, (column, style) in product(own, styles.items()):
                is_padded = style != "%" and row[column].isdigit() and len(row[column]) < len(style)
                row[column] = row[column].zfill(len(style)) if is_padded else row[column]
            rows += own[1:] if rows else own  # A further sheet repeats the header.
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, CalamineError) as error:
        raise LadleError(f"{path} is damaged, or is not a workbook: {error}.") from error
    if len(sheets) > 1:
        others = [name for name in sheets if name not in chosen]
        left_out = f", and leaving out {listed(others)}" if others else ""
        log.info(f"Reading {listed(chosen)} of {path.name}{left_out}. data.sheet, or --sheet, picks one sheet.")
    return [Line(number, row) for number, row in enumerate(rows, 1)], styles


def _as_text(rows: Iterable[Iterable[object]]) -> Rows:
    return [[as_cell(value) for value in row] for row in rows]


def _chosen(tops: dict[str, Rows], hidden: list[str], reading: Reading) -> list[str]:
    """Return the sheet that the user names, or else the first visible table and the sheets that have its header."""
    by_name = {str(number): name for number, name in enumerate(tops, 1)} | {name: name for name in tops}
    if reading.sheet is not None and reading.sheet not in by_name:
        raise unknown("sheet", reading.sheet, tops)
    if reading.sheet is not None or reading.training_sheet in tops:
        return [by_name[str(reading.sheet or reading.training_sheet)]]
    expected = set(map(names.plain, reading.names()))

    def merit(name: str) -> tuple[bool, bool, bool]:
        cells = {names.plain(cell) for row in tops[name] for cell in row}
        return name not in hidden, expected <= cells, sum(sum(map(bool, row)) > 1 for row in tops[name]) > 1

    first = max(tops, key=merit)
    header = tops[first][0]
    alike = [name for name in tops if name not in hidden and tops[name][0] == header]
    # A title that several sheets share is no header, and sheets such as `train` and `test` must not be pooled.
    return alike if first in alike and all(header) and not any(map(split_in_name, alike)) else [first]


def _formats(path: Path, sheet: str, width: int) -> dict[int, str]:
    """Return the formats that change what a person sees: `%`, and those such as `000`, which shows 7 as 007."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        rows = openpyxl.load_workbook(file, read_only=True)[sheet].iter_rows(max_row=STYLED_ROWS, max_col=width)
        styles = [(column, cell.number_format or "") for row in rows for column, cell in enumerate(row)]
    return {column: "%" if "%" in style else style for column, style in styles if "%" in style or set(style) == {"0"}}
