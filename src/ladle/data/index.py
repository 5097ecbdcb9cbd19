"""The list of a data set's items, with the labels, splits and groups that its source gives them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar, cast

import numpy as np

from ladle.data.items import Array, Inputs, Item, Subject
from ladle.data.lazy import Lazy, extended, taken
from ladle.data.reading import Reading
from ladle.data.shards.members import Members

T = TypeVar("T")

SAMPLE_SIZE = 1000
SPLITS = ("train", "val", "test")
MOST_NAME = 200  # Characters of a text that name it.


class MaskClass(NamedTuple):
    name: str
    values: tuple[int, ...] = ()  # These may stand for it in the masks: a colour, a number, or either.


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
    times: list[float] = field(default_factory=list)  # Where the items are a history. Later ones are greater.
    weights: list[float] = field(default_factory=list)  # Where some items count more than others.
    target_images: Sequence[Item] = field(default_factory=list)  # Masks or other images, where they are the target.
    mask_classes: Sequence[MaskClass] = ()  # As a file beside the masks lists them.
    has_outlines: bool = False  # Whether the masks are drawn from polygons, so that their numbers are arbitrary.
    subjects: list[Subject] = field(default_factory=list)  # Where they have been picked. They are what is decoded.
    masks: dict[Path, list[Path]] = field(default_factory=dict)  # By image: any that lie beside the items.
    extras: dict[str, Array] = field(default_factory=dict)  # Further values for each item, for the user's losses.
    fields: dict[str, list[int]] = field(default_factory=dict)  # The shapes of the named inputs that are numbers.
    filtered: list[str] = field(default_factory=list)  # The names of the items that a filter has dropped.
    root: Path | None = None  # The folder that the data came from.
    reading: Reading | None = None  # With what was left to be found filled in.
    labels_from: Literal["names", "array", "table"] = "names"  # Those of folders are always classes.
    label_names: Sequence[str] = ()  # Of their columns.
    decimal_mark: str = ""  # Of a table's other numbers, if they show it.
    examples: Sequence[tuple[str | int, str, str]] = ()  # For each of a table's columns: its name, role and a cell.
    in_per_cent: bool = False  # Whether a workbook shows the labels so.
    has_stored_numbers: bool = False  # Whether the labels were numbers, and not text, as in an array or a workbook.
    integer_labels: bool = False
    class_order: Sequence[str] = ()
    how_to_label: str = "Put each class in its own folder."

    def __len__(self) -> int:
        return len(self.items)

    @property
    def to_decode(self) -> Sequence[Item]:
        return self.subjects or self.items

    def of_input(self, name: str) -> Self:
        """Return the index with one of its items' named inputs in place of each item."""
        return replace(self, items=[cast(Inputs, item)[name] for item in self.items], fields={})

    def masks_of(self, row: int) -> list[Path]:
        return self.masks.get(item, []) if isinstance(item := self.items[row], Path) else []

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
        if isinstance(entries, Members):
            return cast(list[T], entries.spread(SAMPLE_SIZE))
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

    @property
    def found_group(self) -> str | None:
        """The column of the groups, if Ladle has found it by itself."""
        return self.reading.found_group if self.reading else None

    def without_found_groups(self) -> Self:
        if not (self.reading and self.found_group):
            return self
        return replace(self, groups=[""] * len(self), reading=replace(self.reading, found_group=None))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        found = set(self.labels) - {""}
        if self.class_order and found <= set(self.class_order):
            return tuple(name for name in self.class_order if name in found)
        return in_natural_order(found)


def in_natural_order(names: Collection[str]) -> tuple[str, ...]:
    are_numbers = all(re.fullmatch(r"-?[0-9]+", name) for name in names)
    return tuple(sorted(names, key=lambda name: (int(name) if are_numbers else 0, name)))


LISTS = ("names", "items", "labels", "splits", "groups", "times", "weights", "target_images", "subjects")
