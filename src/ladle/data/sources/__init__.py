"""Turn whatever the user gives as data into an index."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from PIL import Image

from ladle.console import log
from ladle.data.index import NONE, Index, Reading, split_in_name
from ladle.data.items import Array, as_items
from ladle.data.sources import arrays
from ladle.data.sources.archives import is_archive, unpacked
from ladle.data.sources.folders import grouped, index_folder
from ladle.data.sources.image_pairs import index_pairs
from ladle.data.sources.named import NAMED_SETS, index_named
from ladle.data.sources.tables.indexing import SeveralTables, find_tables, index_tables, is_table, says_labels
from ladle.data.sources.torch_datasets import index_datasets, is_dataset
from ladle.errors import LadleError, NotThere, listed, unknown
from ladle.media import media_files, modality_of, walk

AS_FOUND = Reading()


def open_source(source: object, reading: Reading = AS_FOUND) -> Index:
    """Index a path, a named set (`source` is then its local copy, or None), or data in memory.

    In memory, data is `inputs` or `(inputs, labels)`, a mapping that is laid out like an `.npz` file, or a Dataset.
    """
    index = _open(source, reading)
    if reading.group not in (None, NONE) and not any(index.groups):
        index = grouped(index, reading.group)
    if reading.label == NONE:
        index.labels = [""] * len(index)
    if reading.target is not None and not index.target_images:
        raise NotThere(f"{index.origin} has no target images. Give folders such as images/ and masks/.")
    index.reading = index.reading or reading
    return index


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
        return replace(_open_path(existing(source), reading), origin=str(source))
    if is_dataset(source):
        return index_datasets(source, reading)
    if isinstance(source, Mapping):
        return arrays.index_arrays({key: arrays.as_array(value) for key, value in source.items()}, "the data", reading)
    inputs, labels = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
    return _open_memory(inputs, labels, reading)


def is_named(source: object) -> bool:
    return isinstance(source, str) and source in NAMED_SETS and not Path(source).exists()


def existing(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if not os.fspath(path) or not found.exists():
        raise LadleError(f"There is no file or folder '{path}'.")
    return found


def _open_path(path: Path, reading: Reading) -> Index:
    if path.is_dir() or is_archive(path):
        return _open_folder(path if path.is_dir() else unpacked(path), reading, str(path))
    if path.suffix.lower() in arrays.SUFFIXES:
        return _open_arrays([path], reading, str(path))
    if is_table(path) and modality_of(path) in (None, "text"):
        return index_tables({"": path}, reading, str(path))
    raise LadleError(f"{path} is not a data set. Give a folder, an archive, a table, or an .npy or .npz file.")


def _open_folder(folder: Path, reading: Reading, origin: str) -> Index:
    files = list(walk(folder))
    if not files:
        raise LadleError(f"{origin} holds no images, sounds, texts, tables or arrays.")
    top = Path(os.path.commonpath([files[0].parent, files[-1].parent]))  # Inside any wrapper folders.
    on_top, media = [file for file in files if file.parent == top], media_files(files)
    if top != folder and set(media) == set(files):
        on_top = []  # One class of texts, and not a folder of tables.
    if media and reading.target is not None and not any(map(is_table, set(on_top) - set(media))):
        return index_pairs(folder, media, reading.target)
    if set(media) <= set(on_top) and all(map(is_table, media)) and len(media) < 10:
        media = []  # Notes, or tables named .txt.
    by_folder = index_folder(folder, media) if media else None
    try:
        tables = find_tables([file for file in on_top if not media or file.suffix.lower() not in ("", ".txt")])
    except SeveralTables:
        if by_folder is None or len(by_folder.classes) < 2 or _names_columns(reading):
            raise
        log.info("Going by the folders. To go by one of the tables beside them, give it as data.path.")
        tables = {}
    if by_folder is None:
        array_files = [file for file in on_top if file.suffix.lower() in arrays.SUFFIXES]
        if not tables and not array_files:
            raise LadleError(f"{origin} holds no images, sounds, texts, tables or arrays.")
        return _open_arrays(array_files, reading, origin) if array_files else index_tables(tables, reading, origin)
    return _by_tables_or_folders(tables, by_folder, reading, origin)


def _by_tables_or_folders(tables: dict[str, Path], by_folder: Index, reading: Reading, origin: str) -> Index:
    """A table that lists the files is read if it is named like `train.csv`, or if the folders give no labels."""
    is_main = "train" in tables or any(map(says_labels, tables.values()))
    has_classes = len(by_folder.classes) > 1
    if tables and (_names_columns(reading) or (is_main and not has_classes)):
        return index_tables(tables, reading, origin)
    why = ""
    if tables and (is_main or not has_classes):
        try:
            if isinstance((index := index_tables(tables, reading, origin)).items[0], Path):
                return index
        except LadleError as error:
            why = f" ({error})"
    if tables:
        (log.warning if is_main else log.info)(
            f"Going by the folders, and not by {listed(table.name for table in tables.values())}{why}. "
            "To go by a table, give it as data.path."
        )
    return by_folder


def _names_columns(reading: Reading) -> bool:
    return bool(reading.input or reading.root) or reading.label not in (None, NONE)


def _open_arrays(files: list[Path], reading: Reading, origin: str) -> Index:
    found: dict[str, Array] = {}
    for file in files:
        split = split_in_name(file.stem) if len(files) > 1 else ""
        for name, array in arrays.read_arrays(file).items():
            if (key := name if not split or split_in_name(name) else f"{split}_{name}") in found:
                raise LadleError(f"Several files of {origin} hold an array '{name}'. Give one of them as data.path.")
            found[key] = array
    if reading.has_label_file:
        (labels,) = arrays.read_arrays(existing(str(reading.label))).values()
        return arrays.index_arrays({"x": arrays.pick_input(found, origin, reading.input), "y": labels}, origin)
    return arrays.index_arrays(found, origin, reading)


def _open_memory(inputs: object, labels: object, reading: Reading) -> Index:
    if hasattr(inputs, "__array__") and arrays.as_array(inputs).dtype.kind in "UO":
        inputs = arrays.as_array(inputs).tolist()
    if not (isinstance(inputs, list) and inputs and isinstance(inputs[0], str | os.PathLike | Image.Image)):
        return _open({"x": inputs} if labels is None else {"x": inputs, "y": arrays.as_labels(labels)}, reading)
    index = Index("the data", how_to_label="Give it as (inputs, labels).")
    texts = None if labels is None else arrays.labels_for(index, {"y": arrays.as_labels(labels)}, len(inputs))
    index.add(map(str, range(len(inputs))), as_items(inputs), texts)
    return index
