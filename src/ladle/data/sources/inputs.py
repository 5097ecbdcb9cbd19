"""Whatever the user hands to a model, as named items."""

import contextlib
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from PIL import Image

from ladle.console import log, muted, nearby
from ladle.data.codecs import Codec
from ladle.data.codecs.rows import RowCodec
from ladle.data.index import MOST_NAME, Index
from ladle.data.items import Array, Item, Row, Stack, TableRow, Text
from ladle.data.lazy import Lazy
from ladle.data.reading import NONE, Reading
from ladle.data.sources import arrays, is_frame, shards, with_encoding
from ladle.data.sources.archives import is_archive, unpacked
from ladle.data.sources.hugging_face import is_hugging_face, read_splits
from ladle.data.sources.layouts import is_table
from ladle.data.sources.tables import formats
from ladle.data.sources.tables.grid import Frame, Grid
from ladle.data.sources.tables.indexing import Part, index_table
from ladle.data.sources.torch_datasets import Datasets, index_datasets, is_dataset
from ladle.errors import LadleError, NotThere, listed
from ladle.files import existing, is_url
from ladle.media import media_files, modality_of, walk
from ladle.storage import remote

Named = Iterator[tuple[str, Item]]


@dataclass(frozen=True)
class Elsewhere:
    """This is a URL or a pattern, which a `Path` would mangle."""

    text: str

    def __fspath__(self) -> str:
        return self.text


def collect(inputs: object, codec: Codec, reading: Reading) -> Index:
    """Index files, folders, archives, tables, arrays, PIL images and texts, or a list of them, in the order given.

    Files are named by their paths, a table's rows by their ids, rows of an array file as `path[row]`, texts by
    their start, and other items in memory by their place.
    """
    index, reading = Index("the inputs"), replace(reading, group=NONE, weight=None, target=None)
    parts = inputs if isinstance(inputs, list | tuple) else [inputs]
    if found := _in_shards(parts, codec.source, reading):
        return found
    for name, item in _items(inputs, codec.source, reading):
        is_text = isinstance(item, Text)
        index.add([name[:MOST_NAME] if is_text else name or str(len(index))], [item], None)
    if not index:
        raise LadleError("No inputs were given.")
    return with_gaps(replace(index, items=with_encoding(index.items, reading)), codec.source)


def _in_shards(sources: Sequence[object], codec: Codec, reading: Reading) -> Index | None:
    """Return the items of the shards that some paths, patterns or URLs name, if all do, under their full names."""
    names = [os.fspath(one) for one in sources if isinstance(one, str | os.PathLike)]
    if (
        codec.layout != "planes"
        or len(names) != len(sources)
        or not (len(names) == 1 or all(map(shards.may_be_shard, names)))
    ):
        return None
    files = [file for name in names for file in shards.files_of(name)]
    found, origin = shards.shards_among(files), listed(names, 3)
    if not found or (len(names) > 1 and (len(found) < max(len(files), len(names)) or len(set(found)) < len(found))):
        return None
    with muted():
        index = shards.index_shards(found, replace(reading, label=NONE), origin, as_inputs=True)
    top = remote.common_folder(found)
    return replace(index, names=Lazy((top if is_url(top) else f"{nearby(Path(top))}/").__add__, index.names))


def with_gaps(index: Index, codec: Codec) -> Index:
    """Turn photos or texts that come by themselves into rows, for a model that takes several inputs."""
    if not isinstance(codec, RowCodec) or all(isinstance(item, TableRow | Row) for item in index.items):
        return index
    others = listed(column.name for column in codec.columns[1:])
    log.warning(f"Only {codec.main} is given, so the model takes {others} as gaps. A table with all does better.")
    return replace(index, items=[codec.as_row(item) for item in index.items])


def _single(codec: Codec) -> Codec:
    """Return the codec of what is not a table."""
    return codec.inputs[codec.main] if isinstance(codec, RowCodec) else codec


def _items(inputs: object, codec: Codec, reading: Reading) -> Named:
    if isinstance(inputs, Image.Image | Text):
        yield (inputs if isinstance(inputs, Text) else ""), inputs
    elif isinstance(inputs, str):
        yield from _items([inputs], codec, reading)
    elif isinstance(inputs, os.PathLike) and (found := _in_shards([inputs], codec, reading)):
        yield from zip(found.names, found.items, strict=True)
    elif isinstance(inputs, Elsewhere):
        yield from _elsewhere(remote.files_at(inputs.text), codec, reading)
    elif isinstance(inputs, os.PathLike):
        yield from _files(Path(inputs).expanduser(), codec, reading)
    elif is_hugging_face(inputs):
        if (splits := read_splits(inputs)).has_arrays:
            yield from _items(Datasets(splits.records()), codec, reading)
        for columns in () if splits.has_arrays else splits.columns.values():
            yield from (("", item) for item in index_rows(Grid.of_values("the Dataset", columns), codec, reading).items)
    elif codec.columns and (records := _records(inputs, codec)):
        columns = {str(name): [record.get(name) for record in records] for name in records[0]}
        yield from (("", item) for item in index_rows(Grid.of_values("the input", columns), codec, reading).items)
    elif is_dataset(inputs):
        yield from (("", item) for item in index_datasets(inputs, replace(reading, label=NONE)).items)
    elif is_frame(inputs, reading):
        table = index_rows(Grid.of_frame(inputs), codec, reading)
        yield from (
            ("" if isinstance(item, Row | TableRow) else name, item)
            for name, item in zip(table.names, table.items, strict=True)
        )
    elif hasattr(inputs, "__array__") or (isinstance(inputs, list | tuple) and _is_numbers(inputs)):
        if (array := arrays.as_array(inputs)).dtype.kind in "UO":
            cells = [v if isinstance(v, str | os.PathLike | Image.Image) else Text() for v in array.ravel().tolist()]
            yield from _items(cells, codec, reading)
        else:
            yield from (("", row) for row in _rows(array, "The array", codec))
    elif hasattr(inputs, "__iter__") and not isinstance(inputs, bytes | dict | io.IOBase):
        for part in _told_apart(list(inputs), _single(codec)):
            yield from _items(part, codec, reading)
    else:
        raise LadleError(f"Inputs are paths, arrays, tensors, PIL images or texts, not {type(inputs).__name__}.")


def _elsewhere(files: Sequence[remote.File], codec: Codec, reading: Reading) -> Named:
    if not is_url(top := remote.common_folder(files)):
        yield from (one for file in files for one in _files(Path(nearby(Path(file.url))), codec, reading))
        return
    copy = remote.local_copy(files)
    for name, item in _files(copy / files[0].name if len(files) == 1 else copy, codec, reading):
        yield name.replace(f"{copy}{os.sep}", top, 1), item


def _records(inputs: object, codec: Codec) -> list[dict[object, object]]:
    """Return rows that are given by their columns' names, in dicts or in pandas' Series, or else none."""
    rows = inputs if isinstance(inputs, list | tuple) else [inputs]
    are_rows = all(
        not isinstance(row, Frame) and codec.columns[0].name in getattr(row, "keys", tuple)() for row in rows
    )
    return [dict(cast(Mapping[object, object], row)) for row in rows] if are_rows else []


def _told_apart(parts: list[object], codec: Codec) -> list[object]:
    """Strings are paths, except to a model of text. There they are texts, unless they look like paths, or all exist."""

    def exists(text: str) -> bool:
        return bool(text.strip("./\\ ")) and os.path.exists(text)  # noqa: PTH110  # It takes any text.

    def is_path(text: str) -> bool:
        has_suffix = Path(text).suffix.lower() in (*formats.SUFFIXES, ".txt", ".zip")
        return (has_suffix and not re.search(r"\s|://", text)) or (exists(text) and (has_suffix or "/" in text))

    strings = [part for part in parts if type(part) is not Text and isinstance(part, str)]
    all_paths = codec.layout != "tokens" or all(map(exists, strings))

    def read(text: str) -> object:
        if codec.layout != "tokens" and (is_url(text) or remote.is_pattern(text)):
            return Elsewhere(text)
        return Path(text) if all_paths or is_path(text) else Text(text)

    return [read(part) if type(part) is not Text and isinstance(part, str) else part for part in parts]


def _is_numbers(values: object) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return isinstance(values, int | float)


def _files(path: Path, codec: Codec, reading: Reading) -> Named:
    if path.is_dir() or is_archive(path):
        folder = path if path.is_dir() else unpacked(path, reading.text_encoding)
        files = media_files(list(walk(folder)), modality := _single(codec).modality)
        if not files:
            raise LadleError(f"{path} holds no {modality}s.")
        yield from ((str(path.joinpath(*file.parts[len(folder.parts) :])), file) for file in files)
    elif path.suffix.lower() in arrays.SUFFIXES:
        for split, part in arrays.by_split(arrays.read_arrays(existing(path))).items():
            prefix = f"{split}/" if split else ""
            name = reading.input if str(reading.input).lower() in part else None
            rows = _rows(arrays.pick_input(part, str(path), name), str(path), codec)
            yield from ((f"{path}[{prefix}{number}]", row) for number, row in enumerate(rows))
    elif path.suffix.lower() in formats.SUFFIXES or (
        path.is_file() and is_table(path) and _lists_items(path, _single(codec))
    ):
        table = index_rows(Grid.read(existing(path), replace(reading, label=NONE)), codec, reading)
        yield from zip(table.names, table.items, strict=True)
    else:
        yield str(path), path


def _lists_items(file: Path, codec: Codec) -> bool:
    return modality_of(file) is None or (modality_of(file) == "text" and codec.modality != "text")


def index_rows(grid: Grid, codec: Codec, reading: Reading) -> Index:
    """Values go by the names of the training columns, so that they cannot be mixed up. Files or text may have any."""
    part, unlabelled = Part(grid), replace(reading, label=NONE)
    if codec.modality == "vector":
        table = index_table(part, unlabelled, keep_ids=True)
        fits = isinstance(first := table.items[0], Row) and first.values.shape == codec.shape
        if fits or reading.input:
            return table
        with contextlib.suppress(NotThere):  # With no names to go by, it may still hold the labels, as in training.
            labelled = replace(reading, label=None if reading.label == NONE else reading.label)
            return index_table(part, labelled, keep_ids=True)
        return table
    try:
        return index_table(part, unlabelled, keep_ids=True)
    except NotThere:
        return index_table(part, replace(unlabelled, input=None), keep_ids=True)


def _rows(array: Array, name: str, codec: Codec) -> Sequence[Item]:
    return Stack(array[None] if codec.is_one_item(array.shape) else array, name).rows()
