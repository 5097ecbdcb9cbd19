"""Whatever the user hands to a model, as named items."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from ladle.data import arrays, images
from ladle.data.folders import walk
from ladle.data.index import Index
from ladle.data.items import Array, Item, Stack
from ladle.data.sources import existing
from ladle.data.spec import Spec
from ladle.errors import LadleError


def collect(inputs: Any, spec: Spec, array_name: str | None = None) -> Index:
    """Index files, folders, array files, arrays, tensors and PIL images, or a list of them, in the order given.

    Files are named by their paths, rows of an array file as `path[row]`, and items in memory by their place.
    """
    index = Index("the inputs")
    for name, item in _items(inputs, spec, array_name):
        index.add([name or str(len(index))], [item], None)
    if not index:
        raise LadleError("No inputs were given.")
    return index


def _items(inputs: Any, spec: Spec, array_name: str | None) -> Iterator[tuple[str, Item]]:
    if isinstance(inputs, Image.Image):
        yield "", inputs
    elif isinstance(inputs, str | os.PathLike):
        yield from _files(Path(inputs).expanduser(), spec, array_name)
    elif hasattr(inputs, "__array__") or (isinstance(inputs, list | tuple) and _is_numbers(inputs)):
        yield from (("", row) for row in _rows(arrays.as_array(inputs), "The array", spec))
    elif hasattr(inputs, "__iter__") and not isinstance(inputs, bytes):
        for part in inputs:
            yield from _items(part, spec, array_name)
    else:
        raise LadleError(f"Inputs are paths, arrays, tensors or PIL images, not {type(inputs).__name__}.")


def _is_numbers(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return isinstance(values, int | float)


def _files(path: Path, spec: Spec, array_name: str | None) -> Iterator[tuple[str, Item]]:
    if path.is_dir():
        files = list(walk(path, images.SUFFIXES))
        if not files:
            raise LadleError(f"{path} holds no images.")
        yield from ((str(file), file) for file in files)
    elif path.suffix.lower() in arrays.SUFFIXES:
        for split, part in arrays.by_split(arrays.read_arrays(existing(path))).items():
            prefix = f"{split}/" if split else ""
            name = array_name if array_name and array_name.lower() in part else None
            rows = _rows(arrays.pick_input(part, str(path), name), str(path), spec)
            yield from ((f"{path}[{prefix}{number}]", row) for number, row in enumerate(rows))
    else:
        yield str(path), path


def _rows(array: Array, name: str, spec: Spec) -> list[Item]:
    if array.dtype.kind == "U":
        return [Path(path) for path in array.ravel().tolist()]
    return Stack(array[None] if spec.is_one_item(array.shape) else array, name).rows()
