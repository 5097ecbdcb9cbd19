"""Images as tiles, so that small details of large or long ones survive."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import cropped_size, frame
from ladle.data.codecs.tiles import MOST_STRETCH, OVERLAP, Span, Tiles, spans
from ladle.data.items import Item

MOST_ALONG = 200  # Tiles. An image that is longer still is squeezed.


@dataclass(frozen=True, kw_only=True)
class TiledCodec(ImageCodec):
    """`shape` is a tile's. `decode` still gives the whole image at that size, for pictures and to find copies."""

    variant = "tiles"
    method = ImageCodec.method | {
        "tiles": f"as large as fits the image and the reduction, evenly spaced, overlapping by at least {OVERLAP}; "
        f"a side of up to {MOST_STRETCH} tiles is one",
    }

    reduction: float  # The most by which a tile is reduced.

    def boxes(self, size: tuple[int, int]) -> list[tuple[Span, Span]]:
        kept = cropped_size(size, self.crop)
        scale = min(kept[0] / self.shape[1], kept[1] / self.shape[2], self.reduction)
        sides = []
        for whole, length, tile in zip(size, kept, self.shape[1:], strict=True):
            margin, covered = (whole - length) // 2, max(round(scale * tile), -(-length // MOST_ALONG))
            sides.append([(margin + start, margin + end) for start, end in spans(length, covered)])
        return list(product(sides[0], sides[1]))

    def tiles(self, item: Item) -> Tiles:
        pixels, (_, height, width) = self.pixels(item), self.shape
        boxes = self.boxes(size := (pixels.shape[0], pixels.shape[1]))
        stored = [frame(pixels[slice(*rows), slice(*columns)], (height, width), "stretch") for rows, columns in boxes]
        return Tiles(np.stack(stored), boxes, size)
