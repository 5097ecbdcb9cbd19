"""How a source is to be read: the user's keys, and what a model has already decided."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np

from ladle.data.items import Array
from ladle.data.table import Column
from ladle.data.text_files import Encoding
from ladle.errors import LadleError
from ladle.files import Json

NONE = "none"  # As `data.label`, `data.group` or `data.time`: do not look for one.


@dataclass(frozen=True, kw_only=True)
class SourceKeys:
    """The keys of the `data` section that say how to read a source. A model keeps them, to read other data alike."""

    name: str | None = None
    input: str | list[str] | None = None
    label: str | list[str] | None = None
    group: str | None = None
    time: str | list[str] | None = None
    weight: str | None = None
    target: str | None = None
    root: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: dict[str, Literal["number", "category", "set", "date", "text", "file", "ignore"]] | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    tidy: bool = True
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

    saved: tuple[Column, ...] | None = None  # The columns of its table. A model that has none takes a table's numbers.
    recorded: tuple[Column, ...] = ()  # The input columns of a run that is resumed.
    takes_several: bool = False  # Whether a row may be several inputs, such as a photo, a text and values.
    classes: tuple[str, ...] = ()
    training_encoding: str | None = None
    training_sheet: str | None = None  # It is read if a workbook has it.
    finds_ties: bool = True  # Whether a table's groups and times are looked for where no key names them.
    found_group: str | None = None  # The column that was then found.
    only_in_root: bool = False  # A table from a stranger can name no file but those directly in `root`.
    needs_weight: bool = True  # A model also scores data that lacks the weights that it was trained with.

    @property
    def text_encoding(self) -> Encoding:
        return Encoding(self.encoding, self.training_encoding)

    def input_names(self, known: Collection[str] = ()) -> list[str]:
        return _names(self.input, known)

    def label_names(self, known: Collection[str] = ()) -> list[str]:
        return [] if self.label == NONE else _names(self.label, known)

    def time_names(self, known: Collection[str] = ()) -> list[str]:
        return [] if self.time == NONE else _names(self.time, known)

    @property
    def has_label_file(self) -> bool:
        return str(self.label).lower().endswith(".npy")

    def for_other_data(self) -> Self:
        """Without the paths, which belong to this data alone."""
        label, encoding = None if self.has_label_file else self.label, self.encoding or self.training_encoding
        return replace(self, root=None, time=None, decimal=None, dates=None, label=label, encoding=encoding)

    def names(self) -> list[str]:
        """Of the columns that a table is expected to have."""
        others = (name for name in (self.group, self.target) if name not in (None, NONE, "auto"))
        return [*self.input_names(), *self.label_names(), *map(str, others)]


AS_FOUND = Reading()


def checked_weights(values: Array, place_of: Callable[[int], str]) -> list[float]:
    """Return the values of `data.weight`, or say where one cannot be used."""
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))):
        raise LadleError(f"{place_of(int(bad[0]))}: data.weight needs a number of 0 or more for every item.")
    return values.tolist()


def _names(given: str | list[str] | None, known: Collection[str]) -> list[str]:
    """Commas part several names, unless the whole is a known one."""
    if isinstance(given, str) and given not in known:
        return [name.strip(" '\"") for name in given.strip("[]").split(",")]
    return [given] if isinstance(given, str) else given or []
