"""The modality of plain vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from ladle.console import log
from ladle.data.items import Array, BadItem, Item, Row
from ladle.data.spec import Framing, Spec
from ladle.errors import LadleError


@dataclass(frozen=True, kw_only=True)
class VectorSpec(Spec):
    modality = "vector"
    bounded = False

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        if framing.size is not None or framing.crop is not None:
            raise LadleError("data.size and data.crop are for images, and this data is vectors (N x D).")
        assert isinstance(sample[0], Row)
        (length,) = sample[0].values.shape
        log.info(f"Vectors of {length:,} numbers.")
        return cls(shape=(length,))

    @classmethod
    def kind(cls, sample: Sequence[Item]) -> str:
        return "vectors"

    def blank(self) -> Array:
        return np.zeros(self.shape, np.float32)

    def decode(self, item: Item) -> Array:
        if not isinstance(item, Row) or item.values.shape != self.shape:
            found = f"one of shape {item.values.shape}" if isinstance(item, Row) else "an image"
            raise BadItem(f"expected a vector of {self.shape[0]} numbers, not {found}")
        with np.errstate(over="ignore"):
            vector = item.values.astype(np.float32)
        if not np.isfinite(vector).all():
            raise BadItem("it holds NaN or infinity")
        return vector

    def to_tensor(self, stored: Tensor) -> Tensor:
        return stored

    def to_array(self, batch: Tensor) -> Array:
        return batch.float().numpy(force=True)

    def is_one_item(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == 1
