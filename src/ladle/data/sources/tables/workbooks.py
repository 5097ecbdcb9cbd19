"""Read the first sheet that holds anything, of an xlsx, xls or ods workbook."""

import warnings
import zipfile
from pathlib import Path

from ladle.console import log
from ladle.data.sources.tables.cells import Line, as_cell
from ladle.errors import LadleError, listed

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
STYLED_ROWS = 50


def read_workbook(path: Path, most_bytes: int) -> list[Line]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                if (size := sum(member.file_size for member in packed.infolist())) > most_bytes:
                    raise LadleError(f"{path} unpacks to {size:,} bytes, and the limit for a table is {most_bytes:,}.")
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = next((sheet for sheet in map(book.get_sheet_by_name, book.sheet_names) if sheet.height), None)
        if sheet is None:
            return []
        rows = [[as_cell(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
        digits = _padded_columns(path, sheet.name, len(rows[0])) if path.suffix.lower() == ".xlsx" else {}
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, CalamineError) as error:
        raise LadleError(f"{path} is damaged, or is not a workbook: {error}.") from error
    if others := [name for name in book.sheet_names if name != sheet.name]:
        log.info(f"Reading the sheet '{sheet.name}' of {path.name}, and leaving out {listed(others)}.")
    for column, count in digits.items():
        for row in rows:
            row[column] = row[column].zfill(count) if row[column].isdigit() else row[column]
    return [Line(number, row) for number, row in enumerate(rows, 1)]


def _padded_columns(path: Path, sheet: str, width: int) -> dict[int, int]:
    """The digits of the columns that have a format such as 000, in which a person sees 7 as 007."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        rows = openpyxl.load_workbook(file, read_only=True)[sheet].iter_rows(max_row=STYLED_ROWS, max_col=width)
        styles = [(column, cell.number_format or "") for row in rows for column, cell in enumerate(row)]
    return {column: len(style) for column, style in styles if set(style) == {"0"}}
