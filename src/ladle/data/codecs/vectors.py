"""The codec of plain vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Codec, Framing
from ladle.data.items import Array, BadItem, Item, Row
from ladle.data.table import Table


@dataclass(frozen=True, kw_only=True)
class VectorCodec(Codec):
    modality = "vector"
    layout = "vector"

    fields: dict[str, list[int]] | None = None  # The shapes of the named inputs that a vector packs, end to end.

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "size", "crop", "length", "rate")
        length = int(cls.sizes(sample[:1])[0, 0])
        log.info(f"Vectors of {length:,} numbers.")
        return cls(shape=(length,))

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        """Only a table has `columns`."""
        values = np.atleast_2d(np.array([item.values for item in sample if isinstance(item, Row)], float))
        return {"columns": 0, "numbers": values.shape[1], "steps": values.shape[1], "smoothness": smoothness(values)}

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        assert isinstance(item, Row)
        return {"numbers": len(item.values)}

    @property
    def inputs(self) -> dict[str, Codec]:
        named = {name: VectorCodec(shape=tuple(shape)) for name, shape in (self.fields or {}).items()}
        return {**named} or super().inputs

    def blank(self) -> Array:
        return np.zeros(self.shape, np.float32)

    def decode(self, item: Item) -> Array:
        length = math.prod(self.shape)
        if not isinstance(item, Row) or item.values.shape != (length,):
            found = f"one of shape {item.values.shape}" if isinstance(item, Row) else "a file or a text"
            raise BadItem(f"expected a vector of {length} numbers, not {found}")
        if isinstance(item.stack, Table) and item.number in item.stack.errors:
            raise BadItem(item.stack.errors[item.number])
        return self.finite(item.values).reshape(self.shape)

    @staticmethod
    def finite(values: Array) -> Array:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
        if not np.isfinite(values).all():
            raise BadItem("it holds a blank, NaN or infinity")
        return values


def smoothness(rows: Array) -> float:
    """Return how strongly a typical column correlates with the next. In a series, neighbours belong together."""
    if rows.shape[1] < 2:
        return 0
    values = np.ma.masked_invalid(rows)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    return float(np.median(np.abs((values[:, 1:] * values[:, :-1]).mean(axis=0).filled(0))))
