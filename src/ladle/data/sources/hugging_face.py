"""Read the objects of Hugging Face's `datasets` as tables, with their class names, pictures, sounds and splits."""

import io
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PIL import Image

from ladle.console import log
from ladle.data.sources.split_names import split_in_name
from ladle.errors import LadleError, listed
from ladle.files import cache_dir, digest, writing

if TYPE_CHECKING:
    from datasets import Dataset

Columns = dict[str, list[object]]


@dataclass(frozen=True)
class Splits:
    """The columns of each split. A single Dataset's split has no name."""

    columns: dict[str, Columns]
    label: str | None  # It is the column of classes, if there is just one.
    has_arrays: bool  # A table's cells cannot hold those.

    def records(self) -> dict[str, list[dict[str, object]]]:
        return {
            split: [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
            for split, own in self.columns.items()
        }


def is_hugging_face(source: object) -> bool:
    if isinstance(source, Mapping):
        return bool(source) and all(map(is_hugging_face, source.values()))
    library = sys.modules.get("datasets")  # Whoever has one has imported it.
    return isinstance(source, tuple(getattr(library, name, ()) for name in ("Dataset", "IterableDataset")))


def read_splits(source: object) -> Splits:
    from datasets import ClassLabel, Dataset

    named: dict[str, Dataset] = (
        {str(name): one for name, one in source.items()} if isinstance(source, Mapping) else {"": source}
    )
    if left_out := [name for name in named if name and len(named) > 1 and not split_in_name(name)]:
        log.info(f"Leaving out the split {listed(left_out)}, which is not for training, validation or a test.")
    parts: dict[str, Dataset] = {}
    for name, one in ((name, one) for name, one in named.items() if name not in left_out):
        if (split := split_in_name(name) if len(named) > 1 else "") in parts:
            raise LadleError(f"Several splits are for {split}: {listed(named)}. Give a dict with one of each kind.")
        parts[split] = (
            _as_formatted(one) if isinstance(one, Dataset) else Dataset.from_list(list(one), features=one.features)
        )
    if not parts:
        raise LadleError(f"None of the splits {listed(named)} is named train. Give one of them.")
    features = {name: _innermost(feature) for name, feature in next(iter(parts.values())).features.items()}
    labels = [name for name, (feature, _) in features.items() if isinstance(feature, ClassLabel)]
    has_arrays = any(is_nested and _is_number(feature) for feature, is_nested in features.values())
    return Splits(
        {split: _columns(one) for split, one in parts.items()}, labels[0] if len(labels) == 1 else None, has_arrays
    )


def _as_formatted(dataset: "Dataset") -> "Dataset":
    """Return a Dataset with only the columns that its format shows."""
    if dataset.format["type"] == "custom":
        raise LadleError("The Dataset has a transform, which would be lost. Use its map(), or Ladle's augment.")
    return dataset if dataset.format["output_all_columns"] else dataset.select_columns(dataset.format["columns"])


def _innermost(feature: object) -> tuple[object, bool]:
    """Return the type of a column's single values, and whether a row has several."""
    if hasattr(feature, "feature"):
        return _innermost(feature.feature)[0], True
    return feature, hasattr(feature, "shape")


def _is_number(feature: object) -> bool:
    return not hasattr(feature, "names") and str(getattr(feature, "dtype", "")).startswith(("float", "int", "uint"))


def _columns(dataset: "Dataset") -> Columns:
    stored = dataset.with_format("arrow")[:]  # This decodes nothing.
    return {name: [_cell(value, kind) for value in stored[name].to_pylist()] for name, kind in dataset.features.items()}


def _cell(value: object, feature: object) -> object:
    kind = type(feature).__name__
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_cell(one, feature.feature) for one in value]
    if isinstance(value, int) and kind == "ClassLabel":
        return feature.names[value] if value >= 0 else None  # type: ignore[attr-defined]
    if isinstance(value, dict) and kind in ("Image", "Audio"):
        return str(_file(value["bytes"], value["path"], kind))
    return value


def _file(content: bytes | None, path: str | None, kind: str) -> Path:
    """Return the file of a picture or a sound. One that lies inside the Dataset is written to the cache."""
    if content is None:
        return Path(cast(str, path)).absolute()
    suffix = Path(path or "").suffix or (f".{Image.open(io.BytesIO(content)).format}" if kind == "Image" else ".wav")
    name = digest(content)
    if not (file := cache_dir("datasets", name[:2]) / f"{name}{suffix.lower()}").exists():
        with writing(file) as opened:
            opened.write(content)
    return file
