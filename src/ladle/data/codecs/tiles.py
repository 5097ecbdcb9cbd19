"""Parts of one size that cover an item of any size."""

import math
from typing import NamedTuple

import numpy as np

from ladle.data.items import Array

OVERLAP = 0.1  # Of a tile, at least. What lies on one tile's edge is then inside the next.
MOST_STRETCH = 1.1  # A tile covers up to this much more, if that saves another.

Span = tuple[int, int]


class Tiles(NamedTuple):
    stored: Array  # One to a row, as the codec stores an item.
    boxes: list[tuple[Span, Span]]  # Each one's rows and columns in the item.
    size: tuple[int, int]  # The item's height and width.

    @classmethod
    def whole(cls, stored: Array) -> "Tiles":
        height, width = stored.shape[:2] if stored.ndim == 3 else (1, 1)
        return cls(stored[None], [((0, height), (0, width))], (height, width))


def spans(length: int, tile: int, stretch: float = MOST_STRETCH) -> list[Span]:
    """Evenly spaced, from one end to the other."""
    if length <= stretch * tile:
        return [(0, length)]
    count = math.ceil((length / tile - OVERLAP) / (1 - OVERLAP))
    return [(start, start + tile) for start in np.linspace(0, length - tile, count).round().astype(int).tolist()]
