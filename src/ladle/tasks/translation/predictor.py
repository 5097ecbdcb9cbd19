"""The verb of a translator, which needs no torch."""

from collections.abc import Iterator

import numpy as np

from ladle.console import progress
from ladle.data import Array, Index, Item
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import frame, interpolated
from ladle.data.items import BadItem
from ladle.errors import LadleError, unknown
from ladle.runtime.predictor import Predictor


class TranslationPredictor(Predictor):
    needs = {"translate": ["change_0", "change_1"]}
    codec: ImageCodec

    def translate(self, inputs: object, to: str) -> list[Array]:
        """Each image as one of the domain `to`: uint8 H x W x C, at its own size."""
        images = []
        for name, image, error in self.translations(self.collect(inputs), to):
            if image is None:
                raise LadleError(f"Cannot read input {name}: {error}.")
            images.append(image)
        return images

    def translations(self, index: Index, to: str) -> Iterator[tuple[str, Array | None, str]]:
        """Each input's name, with its translation or else with why it has none."""
        if str(to) not in self.classes:
            raise unknown("domain", to, self.classes)
        with progress("Translating", len(index)) as meter:
            for name, item in zip(index.names, index.items, strict=True):
                try:
                    yield name, self._at_own_size(item, self.classes.index(str(to))), ""
                except BadItem as error:
                    yield name, None, str(error)
                meter.advance(1)

    def _at_own_size(self, item: Item, to: int) -> Array:
        """The net works at the scale that it knows. What it changes is enlarged, so the image keeps its detail."""
        pixels = self.codec.pixels(item)
        (height, width), (_, rows, columns) = pixels.shape[:2], self.codec.shape
        scale = (rows * columns / (height * width)) ** 0.5
        small = frame(pixels, (max(1, round(height * scale)), max(1, round(width * scale))), "stretch")
        changes = self.engine(f"change_{to}", np.array(small[None]))[0]
        whole = np.moveaxis(pixels, 2, 0) / np.float32(255 if pixels.dtype == np.uint8 else 1)
        for plane, change in zip(whole, changes, strict=True):
            plane += interpolated(change, (height, width))
        return self.codec.as_items(whole[None])[0]
