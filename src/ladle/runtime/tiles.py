"""Cut items into tiles, and gather those into passes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ladle.data import Codec, Item
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.sound.extractor import ExtractorCodec
from ladle.data.codecs.tiles import Tiles
from ladle.data.items import BadItem
from ladle.data.store.parallel import chunk_size, chunked, in_parallel

Cut = tuple[Tiles, str]  # An item's tiles, and its error.


def cut(codec: Codec, items: Sequence[Item]) -> Iterator[Cut]:
    """A text or a vector is one tile, and so is an item that cannot be read."""
    if isinstance(codec, PlaneCodec | ExtractorCodec):
        yield from in_parallel(partial(_cut_one, codec), items)
    else:
        for stored, errors in in_parallel(codec.decode_all, chunked(items, chunk_size(codec))):
            yield from zip(map(Tiles.whole, stored), errors, strict=True)


def _cut_one(codec: PlaneCodec | ExtractorCodec, item: Item) -> Cut:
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
