"""The codec of a table's rows that have texts or files, alone or beside values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, cast

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec, SavedFiles, fields_to_json
from ladle.data.codecs.inputs import InputsCodec
from ladle.data.codecs.table import TableCodec
from ladle.data.codecs.text import TextCodec
from ladle.data.items import VALUES, Array, Inputs, Item, Row, TableRow, Text
from ladle.data.table import BLANK, Column, Table
from ladle.files import Json, write_csv
from ladle.media import modality_of


@dataclass(frozen=True, kw_only=True)
class RowCodec(InputsCodec):
    """An input that is missing or cannot be read is a gap, and is stored as NaN. The row's other inputs still count."""

    variant = "row"
    method = {"layout": "each input flattened, end to end, in this order; one that is missing is all NaN"}

    media: tuple[Column, ...]  # The columns of the files and of the texts. The first is the main one.

    @classmethod
    def kind(cls, typical: dict[str, float]) -> str:
        return "rows of several inputs"

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        parts = (part for row in sample for part in cast(TableRow, row).values() if part)
        texts = [
            part for part in parts if isinstance(part, Text) or (isinstance(part, Path) and modality_of(part) == "text")
        ]
        return TextCodec.typical(texts) if texts else {"english": 1}

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        return {}

    @property
    def values(self) -> TableCodec | None:
        return cast(TableCodec | None, self.codecs.get(VALUES))

    @property
    def columns(self) -> tuple[Column, ...]:
        return *self.media, *(self.values.columns if self.values else ())

    @property
    def main(self) -> str:
        """The name of the main input."""
        return next(iter(self.codecs))

    def for_items(self, train: Sequence[Item]) -> Self:
        if self.values is None:
            return self
        return replace(self, codecs=self.codecs | {VALUES: self.values.for_items(_parts(train, VALUES))})

    def as_row(self, item: Item) -> Item:
        """Return a photo or a text that comes by itself as a row's main input, with gaps for all else."""
        if isinstance(item, TableRow | Row):
            return item
        row = TableRow(dict.fromkeys(self.codecs, Text()) | {self.main: item})
        if self.values:
            row[VALUES] = Row(Table(self.values.blank()[None] * np.nan, "", self.values.columns, (), {}), 0)
        return row

    def decode(self, item: Item) -> Array:
        return self.decode_all([item])[0][0]

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        if not all(isinstance(item, TableRow) for item in items):
            wrong = "expected a row with the columns " + ", ".join(str(column.name) for column in self.columns)
            return np.zeros((len(items), *self.shape), np.float32), [wrong] * len(items)
        parts, errors, unread = [], [""] * len(items), dict[int, str]()
        for name, codec in self.codecs.items():
            stored, whys = codec.decode_all(own := _parts(items, name))
            parts.append(np.where(np.array(whys)[:, None] == "", stored.reshape(len(own), -1), np.float32("nan")))
            unread |= {at: f"{own[at]}: {why}" for at, why in enumerate(whys) if why and isinstance(own[at], Path)}
            errors = [why.removeprefix(BLANK) for why in whys] if name == VALUES else errors
        stored = np.concatenate(parts, axis=1, dtype=np.float32)
        for at in np.flatnonzero(np.isnan(stored).all(axis=1)).tolist():
            errors[at] = errors[at] or unread.pop(at, BLANK)
        for why in unread.values():
            log.warning(f"Taking a file that cannot be read as a gap. {why}.")
        return stored, errors

    def overflows(self, item: Item) -> bool:
        row = cast(TableRow, item)
        return any(
            isinstance(row[name], Text) and row[name] and one.overflows(row[name]) for name, one in self.codecs.items()
        )

    def warn_of(self, items: Sequence[Item]) -> None:
        if self.values:
            self.values.warn_of(_parts([item for item in items if isinstance(item, TableRow)], VALUES))

    def write_row(self, path: Path, row: Inputs) -> None:
        cells: list[object] = [
            part.absolute() if isinstance(part := row[str(one.name)], Path) else part for one in self.media
        ]
        if values := self.values:
            cells += values.texts(values.restored(values.decode_all([row[VALUES]])[0])[0])
        write_csv(path, [str(column.name) for column in self.columns], [list(map(str, cells))])

    def to_json(self) -> Json:
        return super().to_json() | {"media": [fields_to_json(column) for column in self.media]}

    @classmethod
    def from_json(cls, content: Json, kept: SavedFiles) -> Codec:
        return super().from_json(content | {"media": [Column.from_json(one) for one in content["media"]]}, kept)


def _parts(rows: Sequence[Item], name: str) -> list[Item]:
    return [cast(TableRow, row)[name] for row in rows]
