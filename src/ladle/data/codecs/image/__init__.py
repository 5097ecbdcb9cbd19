"""The codec of images, from files, PIL images or arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Self

import numpy as np

from ladle.console import log
from ladle.data.codecs import Framing, PlaneCodec
from ladle.data.codecs.image.pixels import (
    Crop,
    Levels,
    Size,
    bits_in_use,
    cropped_size,
    frame,
    levels_in_use,
    measure,
    parse_size,
    picture,
    read_pixels,
    stretched,
)
from ladle.data.items import Array, BadItem, Item, Row, Stack

PHOTO_SIDE = 64  # Past this many pixels, a pretrained backbone has enough to work with.
WARN_REDUCTION = 8
DRAFT_MARGIN = 2  # JPEGs are decoded at no less than this many times the size needed, which hides their reduction.
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


@dataclass(frozen=True, kw_only=True)
class ImageCodec(PlaneCodec):
    modality = "image"
    suffix = ".png"
    method = {
        "layout": "NHWC",
        "exif_transpose": True,
        "background": "white",
        "jpeg_draft": DRAFT_MARGIN,
        "resample": "bilinear",
        "padding": "black",
    }

    fit: str = "pad"
    crop: Crop = None
    dtype: str = "uint8"  # float32 for arrays with finer values than a byte holds.
    bits: int = 16  # How many of them the training files of 16 bits use.
    value_range: tuple[float, float] = (0, 255)  # Black and white in the training arrays.
    # Likewise in the training files of bytes, and in those of 16 or 32 bits, where they do not use their full scale.
    levels: Levels | None = None
    deep_levels: Levels | None = None

    @classmethod
    def infer(cls, sample: Sequence[Item], framing: Framing) -> Self:
        framing.refuse(cls.modality, "length", "rate")
        shapes = cls.sizes(sample).astype(int)
        crop = framing.crop if isinstance(framing.crop, float | None) else parse_size("data.crop", framing.crop)
        height, width = np.median(shapes[:, :2], axis=0).astype(int).tolist()
        kept = cropped_size((height, width), crop)
        size = _capped(kept, framing.max_size) if framing.size is None else parse_size("data.size", framing.size)
        dtype, value_range = _storage(sample[0].stack) if isinstance(sample[0], Row) else ("uint8", (0, 255))
        shape, bits = (int(shapes[:, 2].max()), *size), bits_in_use(sample) if shapes[:, 2].min() == 1 else 16
        codec = cls(shape=shape, fit=framing.fit, crop=crop, dtype=dtype, bits=bits, value_range=value_range)
        if not isinstance(sample[0], Row):
            levels, deep_levels = levels_in_use(sample, bits)
            codec = replace(codec, levels=levels, deep_levels=deep_levels)
        codec._describe((height, width), uniform=bool((shapes[:, :2] == (height, width)).all()))
        return codec

    def _describe(self, source: Size, uniform: bool) -> None:
        channels, height, width = self.shape
        kept = cropped_size(source, self.crop)
        colour = {1: "Grey", 3: "Colour"}.get(channels, f"{channels}-channel")
        part = f"the central {kept[0]}x{kept[1]}" if self.crop else "the whole frame"
        if not uniform or kept[0] * width != kept[1] * height:
            part += {"pad": ", padded,", "stretch": ", stretched,", "crop": ", with its long sides cut,"}[self.fit]
        log.info(
            f"{colour} images, {'' if uniform else 'typically '}{source[0]}x{source[1]} (height x width). "
            f"The net sees {part} at {height}x{width}."
        )
        if levels := self.deep_levels or self.levels:
            log.info(f"By the training images' values, black is {levels[0]:.5g} and white is {levels[1]:.5g}.")
        if (reduction := max(kept[0] / height, kept[1] / width)) > WARN_REDUCTION:
            log.warning(f"Images are reduced {reduction:.1f} times, so small details are lost. Raise data.size.")

    @classmethod
    def typical(cls, sample: Sequence[Item]) -> dict[str, float]:
        height, width, channels = np.median(cls.sizes(sample), axis=0).tolist()
        return {"side": max(height, width), "channels": channels}

    @classmethod
    def kind(cls, typical: dict[str, float]) -> str:
        return "photos" if typical["side"] > PHOTO_SIDE and typical["channels"] <= 3 else "small images"

    @classmethod
    def measure(cls, item: Item) -> dict[str, float]:
        shape = item.values.shape if isinstance(item, Row) else measure(item)
        return dict(zip(("height", "width", "channels"), shape, strict=True))

    def blank(self) -> Array:
        channels, height, width = self.shape
        return np.zeros((height, width, channels), self.dtype)

    def decode(self, item: Item) -> Array:
        _, height, width = self.shape
        least = None if isinstance(self.crop, tuple) else round(DRAFT_MARGIN * max(height, width) / (self.crop or 1))
        return frame(self.pixels(item, least), (height, width), self.fit, self.crop)

    def pixels(self, item: Item, least: int | None = None) -> Array:
        """As it is stored, but at its own size. A JPEG may come reduced, to no less than `least` pixels a side."""
        channels = self.shape[0]
        if isinstance(item, Row):
            pixels = self._from_array(item)
        else:
            pixels = self.read(item, channels, least)
            if self.dtype != "uint8":
                pixels = pixels.astype(np.float32) / 255
        if pixels.shape[2] != channels:
            raise BadItem(f"expected {channels} channels, not {pixels.shape[2]}")
        return pixels

    def read(self, item: Item, channels: int, least: int | None = None) -> Array:
        """A file or a PIL image as bytes, on the training images' scale."""
        pixels = read_pixels(item, channels, least, self.bits, self.deep_levels)
        return stretched(pixels, self.levels) if self.levels and not self.deep_levels else pixels

    def _from_array(self, row: Row) -> Array:
        pixels, channels = row.values, self.shape[0]
        if pixels.ndim != 3:
            raise BadItem(f"expected an image, not a vector of {len(pixels)} numbers")
        if channels in (1, 3) and pixels.shape[2] == 4:
            _, white = self._scale_of(row.stack)
            opacity = pixels[..., 3:] / np.float32(white)
            pixels = pixels[..., :3] * opacity + white * (1 - opacity)
        if (channels, pixels.shape[2]) == (3, 1):
            pixels = pixels.repeat(3, axis=2)
        elif (channels, pixels.shape[2]) == (1, 3):
            pixels = pixels @ LUMA
        black, white = self._scale_of(row.stack)
        if pixels.dtype == self.dtype == "uint8":
            return pixels
        pixels = (pixels.astype(np.float32) - black) / (white - black)
        if not np.isfinite(pixels).all():
            raise BadItem("it holds NaN or infinity")
        return (pixels * 255).round().clip(0, 255).astype(np.uint8) if self.dtype == "uint8" else pixels

    def _scale_of(self, stack: Stack) -> tuple[float, float]:
        """Black and white in an array: as in the training arrays, unless it plainly uses 0 to 1 or 0 to 255."""
        black, white = self.value_range
        least, most = stack.extent
        if stack.array.dtype == np.uint8:
            return self.value_range if black >= 0 and 1 < white <= 255 and most <= white else (0, 255)
        if stack.array.dtype.kind in "fb" and white == 255 and least >= 0 and most <= 1:
            return 0, 1
        slack = 0 if self.dtype == "uint8" else white - black  # Bytes would clip what floats can hold.
        if least >= black - slack - 1e-3 and most <= white + slack + 1e-3:
            return self.value_range
        if least >= 0 and white < most <= 255:
            return 0, 255
        raise BadItem(f"its array has values from {least:g} to {most:g}, and the model takes {black:g} to {white:g}")

    def write(self, array: Array, file: IO[bytes]) -> None:
        picture(array).save(file, "PNG")

    def is_one_item(self, shape: tuple[int, ...]) -> bool:
        if len(shape) != 3:
            return len(shape) == 2 and shape[1] != math.prod(self.shape)  # Flattened images are not one image.
        channels = self.shape[0]
        return shape[0] == channels or (shape[2] in (1, 3, 4, channels) and shape[1:] != self.shape[1:])


def _capped(size: Size, side: int) -> Size:
    """The size itself, or the same shape with the area of a square of that side."""
    scale = side / (size[0] * size[1]) ** 0.5
    if scale >= 1:
        return size
    height, width = (max(8, 8 * round(length * scale / 8)) for length in size)
    return min(height, size[0]), min(width, size[1])


def _storage(stack: Stack) -> tuple[str, tuple[float, float]]:
    """The type in which to store an array's images, and its black and white."""
    if stack.array.dtype == np.uint8:
        return "uint8", (0, 255)
    least, most = stack.extent
    for black, white in ((0, 1), (-1, 1), (0, 255)):
        if least >= black and most <= white and (most - least > (white - black) / 4 or least == most):
            return "float32", (black, white)
    return "float32", (least, most if most > least else least + 1)
