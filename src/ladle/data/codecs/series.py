"""The codec of series with several channels, and how to tell that numbers are a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Framing
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import Array, BadItem, Item, Row

MOST_CHANNELS = 32
LEAST_STRETCH = 3  # A series has at least this many times as many steps as channels.


def is_matrix(item: Item) -> bool:
    """Say whether an item is one of an array with three axes, which may be grey images or series."""
    return isinstance(item, Row) and item.values.shape[2:] == (1,)


def looks_like_series(item: Item) -> bool:
    if not isinstance(item, Row) or not is_matrix(item) or item.values.dtype.itemsize == 1:  # Bytes are pixels.
        return False
    channels, steps = sorted(item.values.shape[:2])
    return channels <= MOST_CHANNELS and steps >= LEAST_STRETCH * channels


@dataclass(frozen=True, kw_only=True)
class SeriesCodec(VectorCodec):
    """An item's longer axis is time. It is stored as steps x channels, and a net gets it as one vector."""

    variant = "series"
    method = {"layout": "steps x channels"}

    channels: int

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "size", "crop", "length", "rate")
        assert isinstance(sample[0], Row)
        channels, steps = sorted(sample[0].values.shape[:2])
        log.info(f"Series of {steps:,} steps in {channels:,} channels.")
        return cls(shape=(steps * channels,), channels=channels)

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        assert isinstance(sample[0], Row)
        return {"numbers": sample[0].values.size, "steps": max(sample[0].values.shape), "smoothness": 1}

    @classmethod
    def kind(cls, typical: dict[str, float]) -> str:
        return "series"

    def blank(self) -> Array:
        return np.zeros((self.shape[0] // self.channels, self.channels), np.float32)

    def decode(self, item: Item) -> Array:
        shape = self.shape[0] // self.channels, self.channels
        if not isinstance(item, Row) or not is_matrix(item) or item.values.shape[:2] not in (shape, shape[::-1]):
            found = f"one of shape {item.values.squeeze().shape}" if isinstance(item, Row) else "a file or a text"
            raise BadItem(f"expected a series of {shape[0]} steps x {shape[1]} channels, not {found}")
        return self.finite(item.values[..., 0] if item.values.shape[:2] == shape else item.values[..., 0].T)

    def from_net(self, batch: Array) -> Array:
        return batch.reshape(len(batch), -1, self.channels)
