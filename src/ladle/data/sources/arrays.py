"""Index arrays: in memory, in an `.npy` or `.npz` file, or in a folder of `.npy` files."""

import re
import sys
import zipfile
import zlib
from collections.abc import Mapping
from numbers import Real
from pathlib import Path

import numpy as np

from ladle.console import log
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array, Stack
from ladle.data.labels import are_indicators, as_list, from_columns
from ladle.data.lazy import Lazy, extended
from ladle.data.reading import AS_FOUND, NONE, Reading, checked_weights
from ladle.data.sources.split_names import SPLIT_NAMES, split_in_name
from ladle.errors import LadleError, NotThere, listed
from ladle.files import existing

SUFFIXES = (".npy", ".npz")
INPUT_NAMES = ("x", "images", "image", "embeddings", "features", "data", "inputs", "input", "arr_0")
LABEL_NAMES = ("y", "labels", "label", "targets", "target", "arr_1")


def as_array(value: object) -> Array:
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):  # Whoever has one has imported torch.
        value = value.detach().cpu()
        return (value.float() if value.is_floating_point() and value.element_size() < 4 else value).numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise LadleError(f"Cannot make one array of the data: {error}") from error
    # As from a DataFrame whose columns have different types.
    is_mixed = array.dtype == object and array.ndim == 2 and all(isinstance(one, Real | np.bool_) for one in array.flat)
    return array.astype(np.float64) if is_mixed else array


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays in a file, by name. Nothing is unpickled."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {path.stem: content}
        with content:
            return dict(content)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LadleError(
            f"Cannot read {path}: it is damaged, or holds Python objects where numbers or strings should be."
        ) from error


def by_split(arrays: Mapping[str, Array]) -> dict[str, dict[str, Array]]:
    """Sort `x_train` or `test_labels` under their splits, as `x` and `labels`. Without any, the split is ''."""
    parts: dict[str, dict[str, Array]] = {}
    for name, array in arrays.items():
        words = re.split(r"[_-]", name.lower())
        split = next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), "")
        parts.setdefault(split, {})["_".join(word for word in words if word not in SPLIT_NAMES) or "x"] = array
    rest = parts.pop("", {})
    if _has_items(rest) and (no_splits := [split for split, part in parts.items() if not _has_items(part)]):
        log.warning(
            f"Leaving out the arrays named after {listed(no_splits)}: a split's items are an array like x_test."
        )
        parts = {split: part for split, part in parts.items() if split not in no_splits}
    if not parts:
        return {"": rest}
    if "train" not in parts and _has_items(rest):
        parts["train"] = rest
    elif left_out := [name for name in rest if name in INPUT_NAMES]:
        log.warning(f"Leaving out the array {listed(left_out)}, which is in none of the splits.")
    return {split: parts[split] for split in SPLITS if split in parts}


def _has_items(arrays: Mapping[str, Array]) -> bool:
    return any(array.ndim > 1 for array in arrays.values())


def pick_input(arrays: Mapping[str, Array], origin: str, name: str | list[str] | None = None) -> Array:
    name = ",".join(name) if isinstance(name, list) else name
    usual = [key for key in INPUT_NAMES if key in arrays and arrays[key].ndim > 1]
    candidates = usual or [key for key in arrays if arrays[key].ndim > 1] or list(arrays)
    if name is None and not usual and len(candidates) != 1:
        raise LadleError(f"{origin} holds {listed(arrays) or 'no arrays'}. Name the inputs x, or set data.input.")
    return _named(arrays, name or candidates[0])


def _named(arrays: Mapping[str, Array], name: str) -> Array:
    key = name.lower().replace("-", "_")
    if key not in arrays:
        raise NotThere(f"There is no array '{name}'. The data holds: {listed(arrays)}.")
    return arrays[key]


def index_files(files: list[Path], reading: Reading, origin: str) -> Index:
    found: dict[str, Array] = {}
    for file in files:
        split = split_in_name(file.stem) if len(files) > 1 else ""
        for name, array in read_arrays(file).items():
            if (key := name if not split or split_in_name(name) else f"{split}_{name}") in found:
                raise LadleError(f"Several files of {origin} hold an array '{name}'. Give one of them as data.path.")
            found[key] = array
    if reading.has_label_file:
        (labels,) = read_arrays(existing(str(reading.label))).values()
        return index_arrays({"x": pick_input(found, origin, reading.input), "y": labels}, origin)
    return index_arrays(found, origin, reading)


def index_arrays(arrays: Mapping[str, Array], origin: str, reading: Reading = AS_FOUND) -> Index:
    index = Index(origin, how_to_label="Add an array named y, or set data.label (for eval, --label).")
    for split, part in by_split(arrays).items():
        stack = Stack(pick_input(part, origin, reading.input), origin)
        usual = [key for key in LABEL_NAMES if key in part][:1] if reading.label is None else []
        names, labels = reading.label_names(part) or usual, None
        if reading.target:
            targets = _named(part, next(iter(names), "masks") if reading.target == "auto" else reading.target)
            images = Stack(_one_each(targets, stack, origin), origin).rows()
            index.target_images = extended(index.target_images, images)
        elif names:
            labels = labels_for(index, {name: _named(part, name) for name in names}, len(stack.array))
        name_of_row = (f"{split}/{{}}" if split else "{}").format
        index.add(Lazy(name_of_row, range(len(stack.array))), stack.rows(), labels, split)
        if reading.group not in (None, NONE):
            groups = _one_each(_named(part, str(reading.group)), stack, origin)
            index.groups[-len(groups) :] = (sys.intern(str(group)) for group in groups.tolist())
        for name in reading.time_names(part)[:1]:
            index.times += _numbers(part, name, stack, origin).tolist()
        if reading.weight is not None and (reading.needs_weight or reading.weight.lower() in part):
            index.weights += checked_weights(_numbers(part, reading.weight, stack, origin), "Item {}".format)
    return index


def _numbers(arrays: Mapping[str, Array], name: str, stack: Stack, origin: str) -> Array:
    values = _one_each(_named(arrays, name), stack, origin)
    if values.ndim != 1 or values.dtype.kind not in "biufM":
        raise LadleError(f"The array '{name}' of {origin} should hold one number for each item.")
    return values.astype(float)


def _one_each(values: Array, stack: Stack, origin: str) -> Array:
    if values.shape[:1] != stack.array.shape[:1]:
        raise LadleError(f"{origin} has {len(stack.array):,} items beside an array of shape {values.shape}.")
    return values


def as_labels(values: object) -> Array:
    """Like `as_array`, but each item may also have a list or a set of tags, of any length."""
    rows = values if isinstance(values, list | tuple) else []
    sizes = {len(row) for row in rows if isinstance(row, list | tuple)}
    if len(sizes) > 1 or any(isinstance(row, set) for row in rows):
        return np.array([_object_as_text(row) for row in rows])
    return as_array(values)


def labels_for(index: Index, arrays: Mapping[str, Array], count: int) -> list[str]:
    """As text, from arrays that each have a value or a row for every item. The index notes what they were."""
    columns: dict[str, Array] = {}
    for name, values in arrays.items():
        if values.ndim not in (1, 2) or len(values) != count or not values.size:
            raise LadleError(
                f"{index.origin} has {count:,} items, but labels of shape {values.shape}. Give one for each item."
            )
        table = values.reshape(count, -1)
        columns |= {name if table.shape[1] == 1 else f"{name}{place}": column for place, column in enumerate(table.T)}

    cells = [_as_text(column) for column in columns.values()]
    index.labels_from, index.label_names = "array", list(columns)
    if are_indicators(cells):  # The columns of one matrix are classes 0, 1, 2...
        index.class_order = list(columns) if len(arrays) > 1 else [str(place) for place in range(len(cells))]
    labels = from_columns(index.class_order, cells)
    are_numbers = all(values.dtype.kind in "biuf" for values in arrays.values())
    index.has_stored_numbers = are_numbers
    index.integer_labels = are_numbers and all(label.lstrip("-").isdigit() for label in set(labels) - {""})
    return labels


def _as_text(values: Array) -> list[str]:
    """A gap is empty. As from pandas, it may be None or NaN."""
    if values.dtype.kind == "O":
        return [_object_as_text(value) for value in values.tolist()]
    if values.dtype.kind == "S":
        return np.strings.decode(values, "utf-8", "replace").tolist()
    if values.dtype.kind not in "fb":
        return [sys.intern(str(value)) for value in values.tolist()]
    known = np.where(np.isfinite(values), values, 0)
    are_whole = (known == known.round()).all() and np.abs(known).max() < 2**53
    return np.where(np.isfinite(values), (known.astype(np.int64) if are_whole else known).astype(str), "").tolist()


def _object_as_text(value: object) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple | set | np.ndarray):
        return as_list(sorted(value) if isinstance(value, set) else value)
    if isinstance(value, float):
        return _as_text(np.array([value]))[0]
    return str(value) if isinstance(value, str | int) else ""
