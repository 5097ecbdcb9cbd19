"""Read an uploaded table as the command line would, except that its cells can name only files that came with it."""

import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from starlette.datastructures import UploadFile

from ladle.data import NONE, Index
from ladle.data.sources.inputs import index_rows, with_gaps
from ladle.data.sources.tables import formats
from ladle.data.sources.tables.grid import Grid
from ladle.errors import LadleError, listed
from ladle.files import Json
from ladle.inference import Model
from ladle.media import has_media_suffix
from ladle.server.limits import require_within

SUFFIXES = tuple(suffix for suffix in formats.SUFFIXES if suffix != ".parquet")  # Its size says nothing of its cost.


@dataclass(frozen=True)
class Inputs:
    """These are a request's inputs. Those of a table are named by their row's number."""

    index: Index
    rows: Sequence[Sequence[str]] = ()  # A table's own cells.
    about: Json = field(default_factory=dict)  # A table's `columns`, `delimiter` and `decimal` mark.


def is_table(upload: UploadFile) -> bool:
    return str(upload.filename).lower().endswith(SUFFIXES)


def from_table(uploads: Sequence[UploadFile], model: Model, folder: Path) -> Inputs:
    names = [PureWindowsPath(upload.filename or "").name for upload in uploads]
    if len(tables := [name for name, one in zip(names, uploads, strict=True) if is_table(one)]) > 1:
        raise LadleError(f"Send one table at a time, and not {listed(tables)}.")
    try:
        for name, upload in zip(names, uploads, strict=True):
            with (folder / name).open("xb") as file:
                shutil.copyfileobj(upload.file, file)
    except (OSError, ValueError) as error:
        raise LadleError(f"Cannot take the file {name!r}: each needs a plain name of its own.") from error
    return _read(folder / tables[0], model)


def _read(file: Path, model: Model) -> Inputs:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as packed:
            require_within(sum(member.file_size for member in packed.infolist()), "bytes in an unpacked workbook")
    else:
        require_within(max(map(file.read_bytes().count, (b"\n", b"\r"))) / 10, "rows")  # A cell may have several lines.
    own: Json = {"label": NONE, "group": NONE, "weight": None, "target": None}
    reading, codec = replace(model.reading, **own, root=str(file.parent), only_in_root=True), model.codec.source
    require_within(len(grid := Grid.read(file, reading)), "rows")
    for cells in grid.columns:
        _refuse_namesakes([cell for cell in cells.counts if has_media_suffix(cell)], file.parent)
    found = with_gaps(index_rows(grid, codec, reading), codec)
    codec.warn_of(found.items)
    about = {"columns": grid.header, "delimiter": grid.delimiter, "decimal": found.decimal_mark}
    numbered = Index(file.name, [str(row + 1) for row in range(len(grid))], found.items)
    return Inputs(numbered, list(zip(*grid.columns, strict=True)), about)


def _refuse_namesakes(paths: list[str], folder: Path) -> None:
    """An upload has no folder, so `cat/1.jpg` and `dog/1.jpg` would be taken for one file."""
    uploaded, first = {file.name for file in folder.iterdir()}, dict[str, str]()
    for path in paths:
        if (name := PureWindowsPath(path).name) in uploaded and first.setdefault(name, path) != path:
            raise LadleError(f"{name} could be {first[name]} or {path}. Give each file a name of its own.")
