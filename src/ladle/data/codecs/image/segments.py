"""The codecs of a segmenter: images in tiles, and masks that give each pixel a class."""

import math
from collections.abc import Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import frame, opened
from ladle.data.codecs.tiles import OVERLAP, Span, Tiles, spans
from ladle.data.items import Array, BadItem, Item, Row, Subject

VOID = 255  # It is the stored class of a pixel that is not labelled.
# A mask's value is a number, which is a grey level or a palette's index, or else COLOUR + 0xRRGGBB, or CLEAR.
COLOUR, CLEAR = 2**24, -1
STRETCH = 1.5  # A tile covers up to this much more in one direction, if that saves another.
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, kw_only=True)
class TileCodec(ImageCodec):
    """A `Subject` is a tile, whose place is its top, bottom, left and right as shares of the whole."""

    def decode_all(self, items: Sequence[Item]) -> tuple[Array, list[str]]:
        """An image's tiles come one after another, and it is read once for them."""
        decoded, errors, latest = np.repeat(self.blank()[None], len(items), axis=0), [""] * len(items), None
        for at, item in enumerate(items):
            try:
                if not isinstance(item, Subject):
                    decoded[at] = self.decode(item)
                    continue
                if latest is None or not (isinstance(item.whole, Path) and latest[0] == item.whole):
                    latest = item.whole, self.pixels(item.whole)
                (top, bottom), (left, right) = np.reshape(item.place, (2, 2)) * np.array(latest[1].shape[:2])[:, None]
                decoded[at] = self.as_tile(latest[1][round(top) : round(bottom), round(left) : round(right)])
            except BadItem as error:
                errors[at] = str(error)
        return decoded, errors

    def as_tile(self, pixels: Array) -> Array:
        return frame(pixels, (self.shape[1], self.shape[2]), "stretch")


@dataclass(frozen=True, kw_only=True)
class SceneCodec(TileCodec):
    """An image is one tile, unless that would reduce it more than `reduction` times or distort it too much."""

    variant = "scenes"
    method = ImageCodec.method | {
        "tiles": f"an image is resized to one tile, or cut into evenly spaced ones that overlap by at least {OVERLAP} "
        "if that would reduce it by more than the reduction"
    }

    reduction: float

    def boxes(self, height: int, width: int) -> list[tuple[Span, Span]]:
        down, across = height / self.shape[1], width / self.shape[2]
        scale = min(math.sqrt(down * across), STRETCH * min(down, across), self.reduction)
        rows, columns = (max(1, round(scale * side)) for side in self.shape[1:])
        return list(product(spans(height, rows, STRETCH), spans(width, columns, STRETCH)))

    def size_of(self, item: Item) -> tuple[int, int]:
        sizes = self.measure(item)
        return int(sizes["height"]), int(sizes["width"])

    def tiles(self, item: Item) -> Tiles:
        if isinstance(item, Row) and item.values.ndim != 3:
            raise BadItem("expected an image")
        if len(boxes := self.boxes(*(size := self.size_of(item)))) == 1:
            return Tiles(self.decode(item)[None], boxes, size)
        pixels = self.pixels(item)
        return Tiles(np.stack([self.as_tile(pixels[a:b, c:d]) for (a, b), (c, d) in boxes]), boxes, size)


@dataclass(frozen=True, kw_only=True)
class ClassMapCodec(TileCodec):
    """A mask is stored as each pixel's place among `values`, or as `VOID`."""

    modality = "class map"

    values: tuple[int, ...]
    names: tuple[str, ...]
    void: tuple[int, ...] = ()
    also: tuple[int, ...] = ()  # These are further values of the last class.
    palette: tuple[int, ...] = ()  # All masks have this one, so their values are its indices.
    is_noisy: bool = False  # Whether a value that is not known counts as the nearest that is, as at a JPEG's edges.

    def decode(self, item: Item) -> Array:
        return self.as_tile(self.pixels(item))

    def pixels(self, item: Item, least: int | None = None) -> Array:
        return values_of(item, bool(self.palette))[..., None]

    def as_tile(self, pixels: Array) -> Array:
        return self.classes_of(frame(pixels, (self.shape[1], self.shape[2]), "stretch", nearest=True), is_strict=True)

    def whole(self, item: Item) -> Array:
        """Return a mask's classes at its own size."""
        return self.classes_of(self.pixels(item)[..., 0])

    def classes_of(self, values: Array, is_strict: bool = False) -> Array:
        known = np.array([*self.values, *self.void])
        found, which = distinct(values)
        found = np.where(np.isin(found, self.also), self.values[-1], found)
        gaps = np.abs(as_rgba(found)[:, None].astype(np.int16) - as_rgba(known)).max(axis=2)
        is_equal = found[:, None] == known
        if is_strict and not self.is_noisy and not is_equal.any(axis=1).all():
            raise BadItem(f"its mask has {name_of(int(found[~is_equal.any(axis=1)][0]))}, which the others lack")
        places = gaps.argmin(axis=1) if self.is_noisy else np.where(is_equal.any(axis=1), is_equal.argmax(axis=1), VOID)
        return np.where(places < len(self.values), places, VOID).astype(np.uint8)[which]

    def as_values(self, classes: Array) -> Array:
        """Return classes as the training masks have them: numbers as H x W, and colours as H x W x 3 or 4."""
        values = np.array(self.values)
        if values.min() >= 0 and values.max() < COLOUR:
            return values.astype(np.uint8 if values.max() < 256 else np.uint16)[classes]
        return as_rgba(values)[:, : 4 if CLEAR in self.values else 3][classes]

    def write(self, array: Array, file: IO[bytes]) -> None:
        image = Image.fromarray(array)
        if self.palette:
            image.putpalette(self.palette)
        image.save(file, "PNG")

    @cached_property
    def shown(self) -> Array:
        """The colour in which each class is drawn. It is the masks' own, unless theirs are mere numbers."""
        colours = np.array([hsv_to_rgb(at * GOLDEN % 1, 0.8, 255 - 60 * (at % 3)) for at in range(len(self.values))])
        if self.palette and len(set(map(bytes, own := np.reshape(self.palette, (-1, 3))[[*self.values]]))) == len(own):
            colours = own
        elif max(self.values) >= COLOUR:
            colours = as_rgba(np.array(self.values))[:, :3]
        if self.names[0] == "background":
            colours[0] = 0
        return np.pad(colours, ((0, 256 - len(colours)), (0, 0)), constant_values=255).astype(np.uint8)

    def from_net(self, batch: Array) -> Array:
        """Draw a batch of masks, or of logits."""
        return self.shown[batch[:, 0].astype(int) if batch.shape[1] == 1 else batch.argmax(axis=1)]


def values_of(item: Item, by_index: bool) -> Array:
    """Return the values of an upright mask, as H x W."""
    if isinstance(item, Row):
        pixels = np.atleast_3d(item.values)
    else:
        with opened(item) as image:
            image = ImageOps.exif_transpose(image)
            is_plain = image.mode in ("L", "F") or image.mode.startswith("I") or (by_index and image.mode == "P")
            pixels = np.atleast_3d(np.asarray(image if is_plain else image.convert("RGBA")))
    if pixels.dtype.kind == "f" and not (pixels == pixels.round()).all():
        raise BadItem("its mask holds fractions")
    if pixels.shape[2] < 3:
        return np.where(pixels[..., 0] < 0, VOID, pixels[..., 0].astype(np.int32))
    red, green, blue, *opacity = pixels.astype(np.int32).transpose(2, 0, 1)
    values = np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)
    return np.where(opacity[0] < 128, CLEAR, values) if opacity else values


def distinct(values: Array) -> tuple[Array, Array]:
    """Return the different values, and each pixel's place among them. Masks have long runs, which are quick to sort."""
    flat = values.ravel()
    found = np.unique(np.append(flat[:-1][flat[:-1] != flat[1:]], flat[-1]))
    return found, np.searchsorted(found, values)


def as_rgba(values: Array) -> Array:
    packed = np.where(values >= COLOUR, values, values.clip(0, 255) * 0x010101)
    return np.column_stack([packed[:, None] >> [16, 8, 0] & 255, 255 * (values != CLEAR)]).astype(np.uint8)


def name_of(value: int) -> str:
    return "clear" if value == CLEAR else f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)
