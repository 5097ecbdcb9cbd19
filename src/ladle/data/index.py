"""The list of a data set's items, with the labels, splits and groups that its source gives them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self, TypeVar

import numpy as np

from ladle.data.items import Array, Item, Subject
from ladle.data.lazy import Lazy, extended, taken
from ladle.data.table import Column
from ladle.data.text_files import Encoding
from ladle.errors import LadleError
from ladle.files import Json

T = TypeVar("T")

SAMPLE_SIZE = 1000
SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
PLAIN_WORDS = {"set", "data", "dataset", "seg", "image", "images", "img", "imgs", "photos", "pictures", "jpg", "jpeg"}
PLAIN_WORDS |= {"png", "files", "audio", "wav", "wavs", "clips", "recordings", "texts"}
MOST_NAME = 200  # Characters of a text that name it.
NONE = "none"  # As `data.label` or `data.group`: do not look for one.


@lru_cache(maxsize=1024)
def split_of_folder(name: str) -> str | None:
    """`Train`, `test_set` and `val2017` are splits, and `train_station` is not."""
    words = [word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in PLAIN_WORDS]
    return SPLIT_NAMES.get(words[0]) if len(words) == 1 else None


def split_in_name(name: str) -> str:
    """The split that any word of a file's name stands for, as in `labels_train2017`, or ''."""
    return next((SPLIT_NAMES[word] for word in re.findall(r"[^\W\d_]+", name.lower()) if word in SPLIT_NAMES), "")


def is_plain_folder(name: str) -> bool:
    """Whether a folder's name says nothing about the class of what it holds."""
    words = set(re.findall(r"[^\W\d_]+", name.lower()))
    return bool(words) and words <= PLAIN_WORDS | SPLIT_NAMES.keys()


@dataclass(frozen=True, kw_only=True)
class SourceKeys:
    """The keys of the `data` section that say how to read a source. A model keeps them, to read other data alike."""

    name: str | None = None
    input: str | list[str] | None = None
    label: str | list[str] | None = None
    group: str | None = None
    target: str | None = None
    root: str | None = None
    encoding: str | None = None
    force_labels: bool = False

    def __post_init__(self) -> None:
        try:
            b"1234".decode(self.encoding or "utf-8", "ignore")
        except LookupError as error:
            raise LadleError(f"Unknown encoding '{self.encoding}'. Give one such as utf-8, cp1252 or gbk.") from error

    def keys(self) -> Json:
        return {key.name: getattr(self, key.name) for key in fields(SourceKeys)}


@dataclass(frozen=True, kw_only=True)
class Reading(SourceKeys):
    """With what a model has already decided, where the data is read for one."""

    columns: tuple[Column, ...] | None = None  # Of its table. A model that has none takes a table's numbers.
    classes: tuple[str, ...] = ()
    training_encoding: str | None = None

    @property
    def text_encoding(self) -> Encoding:
        return Encoding(self.encoding, self.training_encoding)

    def input_names(self, known: Collection[str] = ()) -> list[str]:
        return _names(self.input, known)

    def label_names(self, known: Collection[str] = ()) -> list[str]:
        return [] if self.label == NONE else _names(self.label, known)

    @property
    def has_label_file(self) -> bool:
        return str(self.label).lower().endswith(".npy")

    def for_other_data(self) -> Self:
        """Without the paths, which belong to this data alone."""
        label, encoding = None if self.has_label_file else self.label, self.encoding or self.training_encoding
        return replace(self, root=None, label=label, encoding=encoding)

    def names(self) -> list[str]:
        """Of the columns that a table is expected to have."""
        others = (name for name in (self.group, self.target) if name not in (None, NONE, "auto"))
        return [*self.input_names(), *self.label_names(), *map(str, others)]


AS_FOUND = Reading()


def _names(given: str | list[str] | None, known: Collection[str]) -> list[str]:
    """Commas part several names, unless the whole is a known one."""
    if isinstance(given, str) and given not in known:
        return [name.strip(" '\"") for name in given.strip("[]").split(",")]
    return [given] if isinstance(given, str) else given or []


@dataclass
class Index:
    """Parallel lists, one entry to an item. An empty label, split or group means that the source gives none.

    Names and items may be `Lazy`. Equal labels should be one string, so that each costs only its place in the list.
    """

    origin: str
    names: Sequence[str] = field(default_factory=list)
    items: Sequence[Item] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    target_images: Sequence[Item] = field(default_factory=list)  # Masks or other images, where they are the target.
    subjects: list[Subject] = field(default_factory=list)  # Where they have been picked. They are what is decoded.
    masks: dict[Path, Path] = field(default_factory=dict)  # By image: any that lie beside the items.
    extras: dict[str, Array] = field(default_factory=dict)  # Further values for each item, for the user's losses.
    fields: dict[str, list[int]] = field(default_factory=dict)  # The shapes of the inputs that each row packs.
    filtered: list[str] = field(default_factory=list)  # The names of the items that a filter has dropped.
    root: Path | None = None  # The folder that the data came from.
    reading: Reading | None = None  # With what was left to be found filled in.
    labels_from: Literal["names", "array", "table"] = "names"  # Those of folders are always classes.
    label_names: Sequence[str] = ()  # Of their columns.
    decimal_mark: str = ""  # Of a table's other numbers, if they show it.
    has_stored_numbers: bool = False  # Whether the labels were numbers, and not text, as in an array or a workbook.
    integer_labels: bool = False
    class_order: Sequence[str] = ()
    how_to_label: str = "Put each class in its own folder."

    def __len__(self) -> int:
        return len(self.items)

    @property
    def to_decode(self) -> Sequence[Item]:
        return self.subjects or self.items

    def mask_of(self, row: int) -> Path | None:
        return self.masks.get(item) if isinstance(item := self.items[row], Path) else None

    def add(self, names: Iterable[str], items: Sequence[Item], labels: Iterable[str] | None, split: str = "") -> None:
        self.names = extended(self.names, names)
        self.items = extended(self.items, items)
        self.labels += [""] * len(items) if labels is None else labels
        self.splits += [split] * len(items)
        self.groups += [""] * len(items)

    def sample(self, column: Sequence[T]) -> list[T]:
        """Of one of the lists, the entries of some items that may be trained on, from all over the data."""
        trained = np.flatnonzero([split in ("train", "") for split in self.splits])
        entries = taken(column, trained) if len(trained) else column
        return list(entries[:: len(entries) // SAMPLE_SIZE + 1])

    def extend(self, other: Self) -> None:
        for name in LISTS:
            setattr(self, name, extended(getattr(self, name), list(getattr(other, name))))

    def only(self, kept: Sequence[bool] | Array) -> Self:
        rows = np.flatnonzero(kept)

        def chosen(values: Sequence[T]) -> Sequence[T]:
            return taken(values, rows) if isinstance(values, Lazy) else list(taken(values, rows))

        lists = {name: chosen(values) for name in LISTS if (values := getattr(self, name))}
        dropped = [name for name, keep in zip(self.names, kept, strict=True) if not keep]
        extras = {name: values[rows] for name, values in self.extras.items()}
        return replace(self, **lists, extras=extras, filtered=self.filtered + dropped)  # type: ignore[arg-type]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        found = set(self.labels) - {""}
        if self.class_order and found <= set(self.class_order):
            return tuple(name for name in self.class_order if name in found)
        return in_natural_order(found)


def in_natural_order(names: Collection[str]) -> tuple[str, ...]:
    are_numbers = all(re.fullmatch(r"-?[0-9]+", name) for name in names)
    return tuple(sorted(names, key=lambda name: (int(name) if are_numbers else 0, name)))


LISTS = ("names", "items", "labels", "splits", "groups", "target_images", "subjects")
