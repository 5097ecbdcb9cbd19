"""Turn whatever the user gives as data into an index."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from PIL import Image

from ladle.console import log
from ladle.data.index import Index
from ladle.data.items import BadItem, Item, Member, Row, Text, as_items
from ladle.data.labels import respelled
from ladle.data.lazy import Lazy
from ladle.data.reading import AS_FOUND, NONE, Reading
from ladle.data.sources import arrays, shards
from ladle.data.sources.archives import is_archive, unpacked
from ladle.data.sources.folders import grouped
from ladle.data.sources.hugging_face import Splits, is_hugging_face, read_splits
from ladle.data.sources.layouts import is_table, open_folder
from ladle.data.sources.named import NAMED_SETS, index_named
from ladle.data.sources.split_names import SPLIT_NAMES
from ladle.data.sources.tables.formats import MOST_BYTES
from ladle.data.sources.tables.grid import Frame, Grid
from ladle.data.sources.tables.indexing import Part, index_table, index_tables
from ladle.data.sources.torch_datasets import Datasets, index_datasets, is_dataset
from ladle.data.text_files import read_text
from ladle.errors import LadleError, NotThere, unknown
from ladle.files import existing, is_url
from ladle.media import modality_of
from ladle.storage import remote


def open_source(source: object, reading: Reading = AS_FOUND) -> Index:
    """Index a path, a named set (`source` is then its local copy, or None), or data in memory.

    In memory, data is `inputs` or `(inputs, labels)`, a mapping that is laid out like an `.npz` file, a DataFrame or
    a mapping of one for each split, or a Dataset of torch or of Hugging Face.
    """
    index = _open(source, reading)
    if reading.group not in (None, NONE) and not any(index.groups):
        index = grouped(index, reading.group)
    if reading.label == NONE:
        index.labels = [""] * len(index)
    if index.labels_from == "table" and not reading.force_labels:
        index = replace(index, labels=respelled(index.labels, reading.classes, reading.tidy))
    if reading.target is not None and not index.target_images:
        raise NotThere(f"{index.origin} has no target images. Give folders such as images/ and masks/, or polygons.")
    return replace(index, items=with_encoding(index.items, reading), reading=index.reading or reading)


def with_encoding(items: Sequence[Item], reading: Reading) -> Sequence[Item]:
    """Text files are read here if their encoding is known. Otherwise the codec reads them, and a guess is shown."""

    def read(item: Item) -> tuple[Item, str]:
        if isinstance(item, Path) and item.suffix.lower() == ".txt":
            with contextlib.suppress(BadItem):
                text, _, guess, _ = read_text(item, MOST_BYTES, reading.text_encoding)
                return Text(text), guess and f"{item.name} {guess}"
        return item, ""

    if isinstance(items, Lazy) and isinstance(items[0], Row | Member):
        return items
    if any(reading.text_encoding):
        return [read(item)[0] for item in items]
    if guess := next(filter(None, (read(item)[1] for item in items[:: len(items) // 1000 + 1])), ""):
        log.warning(guess)
    return items


def _open(source: object, reading: Reading) -> Index:
    name = reading.name
    if name is None and is_named(source):
        name, source = str(source), None
    if name is not None:
        if name not in NAMED_SETS:
            raise unknown("data set", name, NAMED_SETS)
        return index_named(name, None if source is None else existing(str(source)))
    if source is None:
        raise LadleError("No data was given. Add data.path=FOLDER, or a named set such as data=digits.")
    if isinstance(source, str | os.PathLike):
        files = shards.files_of(origin := os.fspath(source))
        if found := shards.shards_among(files):
            return shards.index_shards(found, reading, origin)
        return replace(_open_path(on_this_machine(origin, files), reading), origin=origin)
    if is_hugging_face(source):
        return _open_hugging_face(read_splits(source), reading)
    if is_dataset(source):
        return index_datasets(source, reading)
    if isinstance(source, Mapping):
        if source and all(key in SPLIT_NAMES and is_frame(value, reading) for key, value in source.items()):
            parts = [Part(Grid.of_frame(frame), SPLIT_NAMES[key]) for key, frame in source.items()]
            return index_tables(sorted(parts, key=lambda part: part.split != "train"), reading, "the data")
        return arrays.index_arrays({key: arrays.as_array(value) for key, value in source.items()}, "the data", reading)
    inputs, labels = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
    return _open_memory(inputs, labels, reading)


def located(path: str) -> Path | str:
    """Return a URL or a pattern as it is, and otherwise a path that exists, which no named set can be taken for."""
    return path if is_url(path) or remote.is_pattern(path) else existing(path)


def on_this_machine(source: str, files: Sequence[remote.File]) -> Path:
    """Return a path, or else a copy of the files of a URL or a pattern. Only shards are read where they lie."""
    if isinstance(path := located(source), Path):
        return path
    return remote.local_copy(files) / (files[0].name if len(files) == 1 else "")


def is_named(source: object) -> bool:
    return isinstance(source, str) and source in NAMED_SETS and not Path(source).exists()


def is_frame(source: object, reading: Reading) -> TypeGuard[Frame]:
    """To a model that has never seen a column's name, a DataFrame is an array."""
    return isinstance(source, Frame) and (reading.saved != () or isinstance(reading.input, list))


def _open_hugging_face(splits: Splits, reading: Reading) -> Index:
    reading = replace(reading, label=splits.label) if reading.label is None and not reading.target else reading
    if splits.has_arrays:
        return index_datasets(Datasets(splits.records()), reading)
    parts = [Part(Grid.of_values("the Dataset", columns), split) for split, columns in splits.columns.items()]
    return index_tables(sorted(parts, key=lambda part: part.split != "train"), reading, "the Dataset")


def _open_path(path: Path, reading: Reading) -> Index:
    if path.is_dir() or is_archive(path):
        return open_folder(path if path.is_dir() else unpacked(path, reading.text_encoding), reading, str(path))
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.index_files([path], reading, str(path))
    if is_table(path) and modality_of(path) in (None, "text"):
        return index_tables([Part(Grid.read(path, reading))], reading, str(path))
    raise LadleError(f"{path} is not a data set. Give a folder, an archive, a table, or an .npy or .npz file.")


def _open_memory(inputs: object, labels: object, reading: Reading) -> Index:
    if is_frame(inputs, reading):
        return _open_frame(inputs, labels, reading)
    if hasattr(inputs, "__array__") and arrays.as_array(inputs).dtype.kind in "UO":
        inputs = arrays.as_array(inputs).tolist()
    if not (isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], str | os.PathLike | Image.Image)):
        given = {"x": inputs} if labels is None else {"x": inputs, "y": arrays.as_labels(labels)}
        return _open(given, replace(reading, input=None, label=None) if reading.saved else reading)
    index = Index("the data", how_to_label="Give it as (inputs, labels).")
    texts = None if labels is None else arrays.labels_for(index, {"y": arrays.as_labels(labels)}, len(inputs))
    index.add(map(str, range(len(inputs))), as_items(list(inputs)), texts)
    return index


def _open_frame(frame: Frame, labels: object, reading: Reading) -> Index:
    part = Part(Grid.of_frame(frame))
    if labels is None:
        index = index_tables([part], reading, "the data")
    else:
        index = index_table(part, replace(reading, label=NONE))
        index.reading = replace(index.reading or reading, label=reading.label)
        index.labels = arrays.labels_for(index, {"y": arrays.as_labels(labels)}, len(index))
    return replace(index, origin="the data", names=[str(row) for row in range(len(index))])
