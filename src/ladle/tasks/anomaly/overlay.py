"""Show where an item is unusual."""

import numpy as np

from ladle.data import Array, Codec, Item
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.image.pixels import interpolated
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.codecs.tiles import Tiles

# The one colour scale: at these multiples of the threshold, these values of red, green, blue and opacity.
LEVELS = (0.75, 1.0, 1.5)
COLOURS = np.array([(255, 230, 0, 0), (255, 170, 0, 0.35), (230, 0, 0, 0.6)])
OUTLINE = (255, 0, 0)
OUTLINE_SHARE = 1 / 300  # Its width, of the picture's shorter side.


def picture_of(item: Item, codec: Codec) -> Array:
    """As uint8 H x W x 3, at the size of its map."""
    assert isinstance(codec, PlaneCodec)
    if isinstance(codec, TiledCodec):
        pixels = codec.pixels(item)
    else:
        tiles = codec.tiles(item)
        pixels = np.dstack([stitch(plane, tiles) for plane in np.moveaxis(tiles.stored, 3, 0)]).astype(
            tiles.stored.dtype
        )
    pixels = pixels if pixels.dtype == np.uint8 else (pixels.clip(0, 1) * 255).astype(np.uint8)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)


def overlay(picture: Array, distances: Array, threshold: float) -> Array:
    """Coloured by the distances, with a line round the region that is past the threshold."""
    drawn, shown = picture.copy(), distances > LEVELS[0] * threshold
    red, green, blue, opacity = (np.interp(distances[shown], np.multiply(LEVELS, threshold), own) for own in COLOURS.T)
    drawn[shown] = picture[shown] + opacity[:, None] * (np.stack([red, green, blue], axis=1) - picture[shown])
    drawn[_edge(distances > threshold)] = OUTLINE
    return drawn


def _edge(region: Array) -> Array:
    width = max(1, round(OUTLINE_SHARE * min(region.shape)))
    wider = np.pad(region, width)
    up, down = wider[: -2 * width, width:-width], wider[2 * width :, width:-width]
    left, right = wider[width:-width, : -2 * width], wider[width:-width, 2 * width :]
    return region & ~(up & down & left & right)


def stitch(maps: Array, tiles: Tiles) -> Array:
    """One map at the item's own size. Where tiles overlap the greater value holds, and outside any crop it is 0."""
    whole = np.zeros(tiles.size, np.float32)
    for own, (rows, columns) in zip(maps, tiles.boxes, strict=True):
        window = whole[slice(*rows), slice(*columns)]
        values = interpolated(own, window.shape)  # Its pixels miss the patches' centres, so its peak is raised again.
        np.maximum(window, values * (own.max() / (values.max() or 1)), out=window)
    return whole
