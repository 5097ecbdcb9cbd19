"""Turn whatever the user gives as data into an index."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image

from ladle.data import arrays, images
from ladle.data.folders import index_folder, walk
from ladle.data.index import Index
from ladle.data.named import NAMED_SETS, index_named
from ladle.errors import LadleError, unknown


def open_source(
    source: Any, name: str | None = None, input_name: str | None = None, label_name: str | None = None
) -> Index:
    """Index a path, a named set (`source` is then its local copy, or None), or data in memory.

    In memory, data is `inputs` or `(inputs, labels)`, or a mapping that is laid out like an `.npz` file.
    """
    if isinstance(source, Index):
        return source
    if name is None and is_named(source):
        name, source = source, None
    if name is not None:
        if name not in NAMED_SETS:
            raise unknown("data set", name, NAMED_SETS)
        return index_named(name, None if source is None else existing(source))
    if source is None:
        raise LadleError("No data was given. Add data.path=FOLDER, or a named set such as data=digits.")
    if isinstance(source, str | os.PathLike):
        return _open_path(existing(source), input_name, label_name)
    if isinstance(source, Mapping):
        named = {key: arrays.as_array(value) for key, value in source.items()}
        return arrays.index_arrays(named, "the data", input_name, label_name)
    return _open_memory(*source) if isinstance(source, tuple) and len(source) == 2 else _open_memory(source)


def is_named(source: Any) -> bool:
    return isinstance(source, str) and source in NAMED_SETS and not Path(source).exists()


def existing(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if not os.fspath(path) or not found.exists():
        raise LadleError(f"There is no file or folder '{path}'.")
    return found


def _open_path(path: Path, input_name: str | None, label_name: str | None) -> Index:
    if path.is_dir():
        if files := list(walk(path, images.SUFFIXES)):
            return index_folder(path, files)
        array_files = sorted(path.glob("[!.]*.npy"))
        if not array_files:
            raise LadleError(f"{path} holds no images and no .npy files.")
    elif path.suffix.lower() in arrays.SUFFIXES:
        array_files = [path]
    else:
        raise LadleError(f"{path} is not a data set. Give a folder of images, or an .npy or .npz file.")
    found = {key: array for file in array_files for key, array in arrays.read_arrays(file).items()}
    if label_name is not None and label_name.lower().endswith(".npy"):
        (labels,) = arrays.read_arrays(existing(label_name)).values()
        inputs = arrays.pick_input(found, str(path), input_name)
        return arrays.index_arrays({"x": inputs, "y": labels}, str(path))
    return arrays.index_arrays(found, str(path), input_name, label_name)


def _open_memory(inputs: Any, labels: Any = None) -> Index:
    if not (isinstance(inputs, list) and inputs and isinstance(inputs[0], str | os.PathLike | Image.Image)):
        given = {"x": inputs} if labels is None else {"x": inputs, "y": labels}
        return open_source(given)
    index, texts = Index("the data"), None
    if labels is not None:
        values = arrays.read_labels(arrays.as_array(labels), len(inputs), index.origin)
        texts, index.integer_labels = [str(value) for value in values.tolist()], values.dtype.kind in "iu"
    items = [item if isinstance(item, Image.Image) else Path(item) for item in inputs]
    index.add(map(str, range(len(items))), items, texts)
    return index
