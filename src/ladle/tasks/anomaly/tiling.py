"""Cut items into tiles, and join the tiles' maps again."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image

from ladle.data import Array, Codec, Item
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.tiles import Tiles
from ladle.data.items import BadItem
from ladle.data.store.parallel import chunk_size, chunked, in_parallel

Cut = tuple[Tiles, str]  # An item's tiles, and its error.


def cut(codec: Codec, items: Sequence[Item]) -> Iterator[Cut]:
    """A text or a vector is one tile, and so is an item that cannot be read."""
    if isinstance(codec, PlaneCodec):
        yield from in_parallel(partial(_cut_one, codec), items)
    else:
        for stored, errors in in_parallel(codec.decode_all, chunked(items, chunk_size(codec))):
            yield from zip(map(Tiles.whole, stored), errors, strict=True)


def _cut_one(codec: PlaneCodec, item: Item) -> Cut:
    try:
        return codec.tiles(item), ""
    except BadItem as error:
        return Tiles.whole(codec.blank()), str(error)


def in_groups(cuts: Iterable[Cut], least: int) -> Iterator[list[Cut]]:
    """Of just enough items to have so many tiles between them."""
    group, count = list[Cut](), 0
    for one in cuts:
        group.append(one)
        if (count := count + len(one[0].stored)) >= least:
            yield group
            group, count = [], 0
    if group:
        yield group


def stitch(maps: Array, tiles: Tiles) -> Array:
    """One map at the item's own size. Where tiles overlap the greater value holds, and outside any crop it is 0."""
    whole = np.zeros(tiles.size, np.float32)
    for own, (rows, columns) in zip(maps, tiles.boxes, strict=True):
        window = whole[slice(*rows), slice(*columns)]
        resized = Image.fromarray(own.astype(np.float32)).resize(window.shape[::-1], Image.Resampling.BILINEAR)
        values = np.asarray(resized)  # Its pixels miss the patches' centres, so its peak is brought back up.
        np.maximum(window, values * (own.max() / (values.max() or 1)), out=window)
    return whole
