"""The items of a request. A string is only ever a text or a cell, and never a path or an address."""

import base64
import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from starlette.datastructures import UploadFile

from ladle.data import Codec, Index, Item, Reading, Text
from ladle.data.codecs.rows import RowCodec
from ladle.data.index import MOST_NAME
from ladle.data.items import VALUES, Stack, TableRow
from ladle.data.sources.inputs import with_gaps
from ladle.data.sources.tables.columns import Columns
from ladle.data.sources.tables.grid import Grid
from ladle.errors import LadleError, listed
from ladle.files import Json

MOST_INPUTS = 256


def from_files(files: Sequence[UploadFile], codec: Codec, folder: Path) -> Index:
    """They are kept in `folder` under numbers, so their own names are only shown."""
    if codec.modality == "vector" and not isinstance(codec, RowCodec):
        raise LadleError("This model takes a table, saved as a CSV or as a workbook.")
    if len(files) > MOST_INPUTS:
        raise LadleError(f"A request may have up to {MOST_INPUTS} inputs.")
    index = Index("the request")
    for number, upload in enumerate(files):
        with (path := folder / str(number)).open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        index.add([upload.filename or str(number)], [path], None)
    return with_gaps(index, codec)


def from_json(content: object, codec: Codec, are_codes: bool, folder: Path) -> Index:
    inputs = content.get("inputs") if isinstance(content, dict) else None
    if not isinstance(inputs, list):
        raise LadleError('The JSON should be {"inputs": [...]}.')
    if len(inputs) > MOST_INPUTS:
        raise LadleError(f"A request may have up to {MOST_INPUTS} inputs.")
    index = Index("the request")
    for number, value in enumerate(inputs):
        item = _numbers(value, number) if are_codes else _item(value, number, codec, folder)
        index.add([item[:MOST_NAME] if isinstance(item, Text) else str(number)], [item], None)
    return with_gaps(index, codec)


def _item(value: object, number: int, codec: Codec, folder: Path) -> Item:
    if isinstance(codec, RowCodec) and isinstance(value, str) and codec.media[0].kind == "text":
        return Text(value)
    if codec.modality == "text":
        if not isinstance(value, str):
            raise LadleError(f"Input {number} should be a text.")
        return Text(value)
    if codec.modality != "vector":
        raise LadleError(f"This model takes {codec.modality}s. Send them as multipart `files`.")
    if not codec.columns:
        return _numbers(value, number)
    names = [str(column.name) for column in codec.columns]
    if not isinstance(value, dict) or not value.keys() >= set(names):
        raise LadleError(f"Input {number} should be an object with the keys {listed(names, 30)}. A gap is null.")
    if not isinstance(codec, RowCodec):
        return _values(value, number, codec)
    row = TableRow()
    for place, (name, column) in enumerate(zip(names, codec.media, strict=False)):
        cell = "" if value[name] is None else str(value[name])
        is_file = column.kind == "file" and bool(cell)
        row[name] = _file(cell, folder / f"{number}-{place}", f"{name} of input {number}") if is_file else Text(cell)
    if codec.values:
        row[VALUES] = _values(value, number, codec.values)
    return row


def _values(row: Json, number: int, codec: Codec) -> Item:
    """A warning would never reach the client, so a cell that does not fit its column is the row's error."""
    grid = Grid.of_values(f"input {number}", {str(column.name): [row[str(column.name)]] for column in codec.columns})
    return Columns(grid, Reading(saved=codec.columns)).table(range(len(codec.columns)), is_strict=True).rows()[0]


def _file(address: str, path: Path, what: str) -> Path:
    """Write out a file that came as a `data:` address."""
    start, _, content = address.partition(",")
    with contextlib.suppress(ValueError):
        if start.startswith("data:") and start.endswith(";base64"):
            path.write_bytes(base64.b64decode(content, validate=True))
            return path
    raise LadleError(f"The {what} should be the file itself, as data:TYPE;base64,CONTENT, or null.")


def _numbers(value: object, number: int) -> Item:
    if not isinstance(value, list) or not all(isinstance(one, int | float) and abs(one) < 1e38 for one in value):
        raise LadleError(f"Input {number} should be a list of finite numbers.")
    return Stack(np.array([value], np.float32), f"Input {number}").rows()[0]
