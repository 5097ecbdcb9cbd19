"""Index a torch `Dataset`, by reading each of its items once."""

import contextlib
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ladle.console import log
from ladle.data.index import Index
from ladle.data.items import Array, Inputs, Item, Row, Stack, as_items
from ladle.data.reading import NONE, Reading
from ladle.data.sources import arrays
from ladle.data.sources.split_names import SPLIT_NAMES
from ladle.errors import LadleError, listed, unknown

INPUT_KEYS = ("0", *arrays.INPUT_NAMES, "img", "pixel_values", "text", "path")
LABEL_KEYS = ("1", *arrays.LABEL_NAMES)


@dataclass(frozen=True)
class Datasets:
    """One Dataset or one for each split, with the user's function on an item, and the keys to carry along."""

    source: Any  # Anything with a length and items.
    select: Callable[[object], object] | None = None
    extras: tuple[str, ...] = ()


def is_dataset(source: object) -> bool:
    """A list of dicts counts as one."""
    if isinstance(source, Mapping):
        return bool(source) and all(map(is_dataset, source.values()))
    is_records = isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)
    of_torch = sys.modules.get("torch.utils.data")  # Whoever has a Dataset has imported it.
    return is_records or isinstance(source, Datasets) or bool(of_torch and isinstance(source, of_torch.Dataset))


@contextlib.contextmanager
def fixed_randomness() -> Iterator[None]:
    """Seed all generators for a while, so that every rank and a resume read the same items from a random Dataset."""
    import torch

    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        for seed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            seed(0)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


def _random_state() -> bytes:
    import torch

    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


@fixed_randomness()
def index_datasets(source: object, reading: Reading) -> Index:
    given = source if isinstance(source, Datasets) else Datasets(source)
    records, splits, state = [], [], _random_state()
    for split, dataset in given.source.items() if isinstance(given.source, Mapping) else [("", given.source)]:
        if split and split.lower() not in SPLIT_NAMES:
            raise unknown("split", split, SPLIT_NAMES)
        from torch.utils.data import IterableDataset

        for item in dataset if isinstance(dataset, IterableDataset) else (dataset[n] for n in range(len(dataset))):
            records.append(dict(_fields(given.select(item) if given.select else item)))
            splits.append(SPLIT_NAMES.get(split.lower(), ""))
    if not records:
        raise LadleError("The Dataset is empty.")
    if _random_state() != state:
        log.warning("The Dataset draws random numbers, and is read only once. Augment with `augment` instead.")

    def column(key: str) -> list[object]:
        if lacking := next((record for record in records if key not in record), None):
            raise LadleError(f"The Dataset's items have no key '{key}'. Their keys are: {listed(lacking, 16)}.")
        return [record[key] for record in records]

    inputs = reading.input_names() or [key for key in INPUT_KEYS if key in records[0]][:1]
    if not inputs:
        raise LadleError(f"Set data.input to the keys that hold the input, from: {listed(records[0], 16)}.")
    usual = [] if reading.target or reading.label else [key for key in LABEL_KEYS if key in records[0]][:1]
    index = Index("the Dataset", how_to_label=f"Set data.label to one of its keys: {listed(records[0], 16)}.")
    columns = {key: arrays.as_labels(_unwrapped(column(key))) for key in reading.label_names(records[0]) or usual}
    labels = arrays.labels_for(index, columns, len(records)) if columns else None
    items, index.fields = (
        _named({key: column(key) for key in inputs}) if inputs[1:] else (_items(column(inputs[0])), {})
    )
    index.add(map(str, range(len(items))), items, labels)
    index.splits = splits
    index.extras = {key: _numbers(_stacked(column(key), key), key) for key in given.extras}
    if reading.group not in (None, NONE):
        index.groups = [str(value) for value in _stacked(column(str(reading.group)), "data.group").tolist()]
    if reading.target:
        index.target_images = _items(column("1" if reading.target == "auto" else reading.target))
    return index


def _fields(item: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    """By dotted keys such as `meta.age`. A tuple's parts go by their places, and a bare item by 0."""
    parts: Iterable[tuple[object, object]]
    if isinstance(item, Mapping):
        parts = item.items()
    elif isinstance(item, tuple) or not prefix:
        parts = enumerate(item if isinstance(item, tuple | list) else [item])
    else:
        yield prefix[:-1], item
        return
    for key, value in parts:
        yield from _fields(value, f"{prefix}{key}.")


def _unwrapped(values: list[object]) -> list[object]:
    import torch

    return [arrays.as_array(value) if isinstance(value, torch.Tensor) else value for value in values]


def _stacked(values: list[object], key: str) -> Array:
    try:
        return np.stack([arrays.as_array(value) for value in values])
    except ValueError as error:
        raise LadleError(f"The Dataset's '{key}' has to have the same shape in every item.") from error


def _numbers(values: Array, key: str) -> Array:
    if values.dtype.kind not in "biuf":
        raise LadleError(f"data.extras takes numbers, and the Dataset's '{key}' is not.")
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _named(columns: Mapping[str, list[object]]) -> tuple[Sequence[Item], dict[str, list[int]]]:
    """Return the items that several inputs make, and the shapes of those inputs that are numbers."""
    media = {key: as_items(own) for key, own in columns.items() if isinstance(own[0], str | os.PathLike | Image.Image)}
    numbers = {key: _stacked(own, key) for key, own in columns.items() if key not in media}
    flat = {key: own.reshape(len(own), -1).astype(np.float32) for key, own in numbers.items()}
    shapes = {key: list(own.shape[1:]) for key, own in numbers.items()}
    if not media:  # Numbers need no decoding, so they go straight into one row.
        return Stack(np.hstack(list(flat.values())), "the Dataset").rows(), shapes
    each = [media[key] if key in media else Stack(flat[key], key).rows() for key in columns]
    return [Inputs(zip(columns, item, strict=True)) for item in zip(*each, strict=True)], shapes


def _items(values: list[object]) -> Sequence[Item]:
    if isinstance(values[0], str | os.PathLike | Image.Image):
        return as_items(values)
    parts = [np.atleast_1d(arrays.as_array(value)) for value in values]
    if len({part.shape for part in parts}) == 1:
        return Stack(np.stack(parts), "The Dataset").rows()
    return [Row(Stack(part[None], "The Dataset"), 0) for part in parts]
