"""Cut items into tiles, and join the tiles' maps again."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ladle.data import Array, Codec, Item
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.tiles import Tiles
from ladle.data.items import BadItem


def cut(codec: Codec, items: Sequence[Item]) -> list[tuple[Tiles, str]]:
    """Each item's tiles and its error. A text or a vector is one tile, and so is an item that cannot be read."""
    if not isinstance(codec, PlaneCodec):
        stored, errors = codec.decode_all(items)
        return list(zip(map(Tiles.whole, stored), errors, strict=True))
    found = []
    for item in items:
        try:
            found.append((codec.tiles(item), ""))
        except BadItem as error:
            found.append((Tiles.whole(codec.blank()), str(error)))
    return found


def joined(maps: Array, tiles: Tiles) -> Array:
    """One map at the item's own size. Where tiles overlap the greater value holds, and outside any crop it is 0."""
    whole = np.zeros(tiles.size, np.float32)
    for own, (rows, columns) in zip(maps, tiles.boxes, strict=True):
        window = whole[slice(*rows), slice(*columns)]
        resized = Image.fromarray(own.astype(np.float32)).resize(window.shape[::-1], Image.Resampling.BILINEAR)
        np.maximum(window, np.asarray(resized), out=window)
    return whole
