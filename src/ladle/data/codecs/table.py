"""The codec of a table's rows, which may hold numbers, dates, categories and gaps."""

import warnings
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, repeat
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec, Framing, SavedFiles, fields_to_json, json_to_fields
from ladle.data.codecs.vectors import VectorCodec, smoothness
from ladle.data.items import Array, Item, Row
from ladle.data.privacy import LEAST_ITEMS, pooled
from ladle.data.table import Column, Table, as_date, fingerprint, origin_of
from ladle.errors import LadleError, counted, listed
from ladle.files import Json, for_spreadsheet, write_csv

MOST_CATEGORIES = 250
OTHER = -1  # The code of a category that was rare or absent in training.
DATE_PARTS = ("day of the week", "day of the year", "time of day")
QUANTILES = np.linspace(0, 1, 65)
CAPPING_ROUNDS = 3  # Capping one count lowers the total, and so the cap.
MOST_WITH_QUANTILES = 500  # Numbers in a row.
INDICATOR_SPREAD = 0.5  # Divided by its own standard deviation, a rare category would drown all else.

Cell = str | float | list[float] | None


class FeaturePlaces(NamedTuple):
    """Which places of a stored row the net's input is made from, in its order."""

    numbers: Array  # Dates too.
    fills: Array  # For each of those, what stands in for a gap.
    dates: Array  # Among the numbers.
    phases: Array  # For each date: where in the week and in the year it is 0. 1970 began on a Thursday.
    gaps: Array
    categories: Array  # Once for each category that is known.
    codes: Array  # That category's.


@dataclass(frozen=True, kw_only=True)
class TableCodec(VectorCodec):
    """A row is stored with a place for each column: a number, a date's days since 1970, a category's code, or NaN.

    The net gets the numbers with their gaps filled, the parts of each date, and a 0 or 1 for each gap and category.
    """

    variant = "table"
    method = {
        "layout": "a number, days since 1970, or the place among its categories from 0; -1 is other, NaN a gap",
        "steps": ["subtract any origins"],
    }

    table: tuple[Column, ...]
    # From the training split. The first three have an entry for each place.
    categories: tuple[tuple[str, ...], ...] = ()
    medians: tuple[float, ...] = ()
    origins: tuple[float, ...] = ()  # If any numbers are too large for float32: what is subtracted from each place.
    gaps: tuple[int, ...] = ()  # The places that have any.
    quantiles: tuple[tuple[float, ...], ...] = ()  # Of each number that the net gets.

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "size", "crop", "length", "rate")
        return cls(shape=(), table=_table_of(sample[0]).columns).for_items(sample)

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        is_step = [place.kind == "number" for column in _table_of(sample[0]).columns for place in column.places]
        steps = np.array([item.values for item in sample if isinstance(item, Row)])[:, is_step]
        return {
            "columns": len(is_step),
            "numbers": len(is_step),
            "steps": sum(is_step),
            "smoothness": smoothness(steps),
        }

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.table

    @cached_property
    def places(self) -> list[Column]:
        """The column of each place in a stored row."""
        return [place for column in self.table for place in column.places]

    def for_items(self, train: Sequence[Item]) -> Self:
        rows = [item for item in train if isinstance(item, Row) and item.number not in _table_of(item).errors]
        values = np.array([row.values for row in rows]).reshape(-1, len(self.places))
        least, tables = np.clip(len(rows) // 100, LEAST_ITEMS, 10), dict.fromkeys(map(_table_of, rows))
        categories, medians, origins = [], [], []
        for (at, column), own in zip(
            ((at, one) for at, whole in enumerate(self.table) for one in whole.places), values.T, strict=True
        ):
            known, words = own[~np.isnan(own)], ChainMap(*(dict(table.words[at]) for table in tables))
            counts = Counter(known.tolist() if column.kind == "category" else ()).most_common(MOST_CATEGORIES)
            categories.append(tuple(sorted(words[key] for key, count in counts if count >= least)))
            has_median = not counts and len(known) >= np.clip(len(own), 1, LEAST_ITEMS)
            origin = origin_of(known) if has_median else 0.0
            origins.append(float(round(origin)) if column.kind == "date" else origin)
            medians.append(float(np.median(pooled(known - origins[-1]))) if has_median else 0.0)
        gaps = tuple(np.flatnonzero(np.isnan(values).any(axis=0)).tolist())
        codec = replace(self, categories=tuple(categories), medians=tuple(medians), gaps=gaps)
        codec = replace(codec, origins=tuple(origins) if any(origins) else ())
        return replace(codec, shape=(len(codec.features),))

    def fitted(self, train: Callable[[int], Iterable[Array]]) -> Self:
        if not self.features:
            raise LadleError(f"The table has no numbers, and no category that {LEAST_ITEMS} training rows share.")
        codec, count = super().fitted(train), self.number_count
        codec = replace(codec, std=(*codec.std[:count], *[INDICATOR_SPREAD] * (self.shape[0] - count)))
        if count > MOST_WITH_QUANTILES:
            return codec
        numbers = np.concatenate(list(train(50_000)))[:, :count]
        return replace(codec, quantiles=tuple(map(_quantiles, numbers.T)))

    # From items to the net

    def blank(self) -> Array:
        return np.zeros(len(self.places), np.float32)

    @cached_property
    def _codes(self) -> dict[int, dict[float, int]]:
        """For the places of categories: each one's code, by its fingerprint, also as `write_table` spells it."""
        return {
            place: {
                fingerprint(column.key(str(spell(word)))): code
                for spell in (for_spreadsheet, str)
                for code, word in enumerate(self.categories[place])
            }
            for place, column in enumerate(self.places)
            if column.kind == "category"
        }

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        """A row of a plain array has the codes of its categories, and the days of its dates."""
        stored, errors = np.zeros((len(items), len(self.places))), [self._error(item) for item in items]
        rows = [(at, item) for at, item in enumerate(items) if isinstance(item, Row) and not errors[at]]
        for at, row in rows:
            stored[at] = row.values
        of_tables = [at for at, row in rows if isinstance(row.stack, Table)]
        for place, codes in self._codes.items():
            keys = stored[of_tables, place].tolist()
            stored[of_tables, place] = [key if np.isnan(key) else codes.get(key, OTHER) for key in keys]
        with warnings.catch_warnings(action="ignore"):
            stored = (stored - (self.origins or 0)).astype(np.float32)
        for at in np.flatnonzero(np.isinf(stored).any(axis=1)).tolist():
            stored[at], errors[at] = 0, "it holds infinity, or a number that is too large"
        return stored, errors

    def _error(self, item: Item) -> str:
        if not isinstance(item, Row) or item.values.shape != (len(self.places),):
            found = f"one of shape {item.values.shape}" if isinstance(item, Row) else "a file or a text"
            return f"expected a vector of {len(self.places)} numbers, not {found}"
        return item.stack.errors.get(item.number, "") if isinstance(item.stack, Table) else ""

    def warn_of(self, items: Sequence[Item]) -> None:
        tables = {item.stack for item in items if isinstance(item, Row) and isinstance(item.stack, Table)}
        unknown = [
            f"'{words[key]}' in {column.name}"
            for table in tables
            for column, place, words in zip(self.table, self.starts, table.words, strict=False)
            for key in (np.unique(table.array[:, place]).tolist() if words else ())
            if key in words and key not in self._codes[place]
        ]
        if unknown:
            count = counted(len(unknown), "category", "categories")
            log.info(f"Taking {count} that training hardly had as 'other': {listed(unknown, 3)}.")

    @cached_property
    def feature_places(self) -> FeaturePlaces:
        numbers = [place for place, column in enumerate(self.places) if column.kind != "category"]
        days = [
            origin
            for column, origin in zip(self.places, self.origins or repeat(0), strict=False)
            if column.kind == "date"
        ]
        return FeaturePlaces(
            numbers=np.array(numbers, np.int64),
            fills=np.array([self.medians[place] for place in numbers], np.float32),
            dates=np.flatnonzero([self.places[place].kind == "date" for place in numbers]),
            phases=(np.array([[(day + 3) % 7, day % 365.2425] for day in days], np.float32)).reshape(-1, 2).T,
            gaps=np.array(self.gaps, np.int64),
            categories=np.array([place for place, own in enumerate(self.categories) for _ in own], np.int64),
            codes=np.array([code for own in self.categories for code in range(len(own))], np.float32),
        )

    @cached_property
    def features(self) -> list[str]:
        """The name of each value that the net gets."""
        names = [
            f"{column.name}[{column.members[entry] if column.members else entry}]"
            if column.width > 1
            else str(column.name)
            for column in self.table
            for entry in range(column.width)
        ]
        kinds = list(zip(names, (column.kind for column in self.places), strict=True))
        return [
            *(name for name, kind in kinds if kind != "category"),
            *(f"{name}: {part}" for part in DATE_PARTS for name, kind in kinds if kind == "date"),
            *(f"{names[place]}: gap" for place in self.gaps),
            *(f"{name}={word}" for name, own in zip(names, self.categories, strict=True) for word in own),
        ]

    @property
    def number_count(self) -> int:
        """How many of the `features` are numbers. The rest are 0 or 1."""
        return len(self.features) - len(self.gaps) - sum(map(len, self.categories))

    # From the net to people

    def from_net(self, batch: Array) -> Array:
        return self.restored(self.as_stored(batch))

    def as_stored(self, batch: Array) -> Array:
        """Return the stored rows from which the net would get such a batch."""
        layout, values = self.feature_places, batch
        stored = np.full((len(values), len(self.places)), OTHER, np.float32)
        stored[:, layout.numbers] = values[:, : len(layout.numbers)]
        gaps, indicators = np.split(values[:, self.number_count :], [len(self.gaps)], axis=1)
        for place in np.unique(layout.categories):
            stored[:, place] = indicators[:, layout.categories == place].argmax(axis=1)
        stored[:, self.gaps] = np.where(gaps > 0.5, np.nan, stored[:, self.gaps])
        return stored

    def restored(self, stored: Array) -> Array:
        """Return stored rows with their `origins` added again."""
        return stored + self.origins if self.origins else stored

    def cells(self, stored: Array) -> list[Cell]:
        """Return a row that is `restored` as a person would write it, with a cell for each column."""
        cells: list[Cell] = []
        for column, place in zip(self.table, self.starts, strict=True):
            own, value = stored[place : place + column.width], float(stored[place])
            if np.isnan(value):
                cells.append(None)
            elif column.kind == "category":
                cells.append("other" if value == OTHER else self.categories[place][int(value)])
            elif column.kind == "set":
                cells.append(column.style.join(np.array(column.members)[own > 0.5]))
            elif column.kind == "date":
                cells.append(as_date(value))
            else:
                cells.append(own.tolist() if column.style == "list" else value)
        return cells

    @property
    def starts(self) -> list[int]:
        """Where each column starts in a stored row."""
        return [0, *accumulate(column.width for column in self.table[:-1])]

    def texts(self, row: Array) -> list[str]:
        return list(map(_as_text, self.cells(row), self.table))

    def write_table(self, path: Path, rows: Iterable[Array], spreadsheet: bool = True) -> None:
        write_csv(path, [str(column.name) for column in self.table], map(self.texts, rows), spreadsheet)

    # In a model folder

    def to_json(self) -> Json:
        return super().to_json() | {"table": [fields_to_json(column) for column in self.table]}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        nested = {key: [tuple(own) for own in content[key]] for key in ("categories", "quantiles")}
        return cls(
            **json_to_fields(content | nested | {"table": [Column.from_json(column) for column in content["table"]]})
        )

    def decode_settings(self) -> Json:
        return {key: value for key, value in super().decode_settings().items() if key != "quantiles"}


def _quantiles(values: Array) -> tuple[float, ...]:
    """A value that fills many bins, as 0 often does, counts for one. So the other values get the rest."""
    distinct, counts = np.unique(pooled(values), return_counts=True)
    for _ in range(CAPPING_ROUNDS):
        counts = counts.clip(max=-(-counts.sum() // (len(QUANTILES) - 1)))
    return tuple(np.unique(np.quantile(distinct.repeat(counts), QUANTILES)).tolist())


def _table_of(item: Item) -> Table:
    assert isinstance(item, Row)
    assert isinstance(item.stack, Table)
    return item.stack


def _as_text(cell: Cell, column: Column) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    texts = [
        np.format_float_positional(np.float32(one) if np.float32(one) == one else one, trim="-")
        for one in np.ravel(cell)
    ]
    return f"[{', '.join(texts)}]" if isinstance(cell, list) else texts[0].replace(".", column.style or ".")
