"""Many images on one sheet."""

import math
from collections.abc import Sequence
from functools import partial, singledispatch
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from ladle.data import Array
from ladle.data.codecs import Codec, PlaneCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.data.codecs.image.pixels import picture
from ladle.files import writing
from ladle.inference.embeddings import EmbeddingCodec, to_source
from ladle.report.figures import Sheet
from ladle.tensors import to_array

LEAST_TILE = 56
GAP = 2


@singledispatch
def draw(codec: Codec, batch: Tensor) -> Array | None:
    """Pictures of a batch, as uint8 N x H x W x C, if its kind of data has any."""
    return None


@draw.register
def _draw_planes(codec: PlaneCodec, batch: Tensor) -> Array:
    return codec.from_net(batch.float().numpy(force=True))


@draw.register
def _draw_masks(codec: MaskCodec, batch: Tensor) -> Array:
    brightest = max(max(colour.to_bytes(3)) for colour in codec.colours)  # Classes 0, 1 and 2 would all look black.
    return to_array(codec, batch) * np.uint8(255 // brightest)


@draw.register
def _draw_embeddings(codec: EmbeddingCodec, batch: Tensor) -> Array | None:
    return (
        None if codec.made is codec else draw(codec.made, codec.encoder.apply(partial(to_source, codec), batch.float()))
    )


def sheet(images: Array, columns: int | None = None) -> Image.Image:
    """Tile uint8 N x H x W x C images. Tiny ones are enlarged without smoothing, so that their pixels show."""
    zoom = math.ceil(LEAST_TILE / max(images.shape[1:3]))
    images = images[..., : 3 if images.shape[3] >= 3 else 1].repeat(zoom, axis=1).repeat(zoom, axis=2)
    columns = columns or math.ceil(math.sqrt(len(images)))
    rows = math.ceil(len(images) / columns)
    tiles = np.pad(images, ((0, rows * columns - len(images)), (GAP, 0), (GAP, 0), (0, 0)), constant_values=255)
    _, height, width, channels = tiles.shape
    page = tiles.reshape(rows, columns, height, width, channels).swapaxes(1, 2).reshape(rows * height, -1, channels)
    return picture(np.pad(page, ((0, GAP), (0, GAP), (0, 0)), constant_values=255))


def contact_sheet(groups: Sequence[Array]) -> Image.Image:
    """Groups of equally many images, none of which is broken across lines."""
    return sheet(np.concatenate(groups), len(groups[0]) * max(1, 8 // len(groups[0])))


def side_by_side(*drawn: Array | None) -> list[Array] | None:
    """The first pictures of each together, then the second, and so on. Grey ones beside colour become colour."""
    parts = [part[..., : 3 if part.shape[3] >= 3 else 1] for part in drawn if part is not None]
    return list(np.stack(np.broadcast_arrays(*parts), axis=1)) if parts and len(parts[0]) else None


def pictures(codec: Codec, *batches: Tensor) -> list[Array] | None:
    return side_by_side(*(draw(codec, batch) for batch in batches if len(batch)))


def sheets(
    name: str,
    title: str,
    codec: Codec,
    batch: Tensor,
    columns: int | None = None,
    note: str = "",
    shows_items: bool = True,
) -> list[Sheet]:
    """One sheet, or none for data that has no pictures."""
    drawn = draw(codec, batch)
    return [] if drawn is None else [Sheet(name, title, drawn, columns, note=note, shows_items=shows_items)]


def save_png(path: Path, image: Image.Image) -> None:
    with writing(path) as file:
        image.save(file, "PNG")
