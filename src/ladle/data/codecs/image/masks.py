"""Masks: images in which each colour is a class."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import Levels, frame, opened, read_pixels
from ladle.data.items import Array, BadItem, Item, Row


@dataclass(frozen=True, kw_only=True)
class MaskCodec(ImageCodec):
    """Stored as each pixel's place among `colours`. The net sees a channel for each."""

    modality = "mask"

    colours: tuple[int, ...]  # As 0xRRGGBB.

    def blank(self) -> Array:
        return np.zeros((*self.shape[1:], 1), np.uint8)

    def decode(self, item: Item) -> Array:
        framed = frame(
            packed_colours(item, self.deep_levels)[..., None],
            (self.shape[1], self.shape[2]),
            self.fit,
            self.crop,
            nearest=True,
        )
        if not np.isin(framed, (0, *self.colours)).all():
            raise BadItem("its mask has a colour that the training masks lack")
        return np.searchsorted(self.colours, framed).astype(np.uint8)

    def from_net(self, batch: Array) -> Array:
        palette = (np.array(self.colours)[:, None] >> [16, 8, 0]).astype(np.uint8)
        return palette[:, : 1 if (palette == palette[:, :1]).all() else 3][batch.argmax(axis=1)]


def unscaled_levels(items: Iterable[Item]) -> Levels | None:
    """Files of 16 or 32 bits that hold only the numbers of classes are read as they are. Scaling would merge those."""
    fits = []
    for item in items:
        with contextlib.suppress(BadItem), opened(item) as image:
            if image.mode.startswith(("I", "F")):
                fits.append(_are_bytes(np.asarray(image)))
    return (0, 255) if fits and all(fits) else None


def _are_bytes(values: Array) -> bool:
    return bool((values == values.round().clip(0, 255)).all())


def packed_colours(item: Item, deep_levels: Levels | None) -> Array:
    """Each pixel as 0xRRGGBB."""
    pixels = item.values if isinstance(item, Row) else read_pixels(item, 3, None, deep_levels=deep_levels)
    if pixels.dtype.kind == "f" and not _are_bytes(pixels):
        raise BadItem("its mask holds fractions")
    red, green, blue = np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.int32).transpose(2, 0, 1)
    return red << 16 | green << 8 | blue
