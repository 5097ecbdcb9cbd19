"""Draw batches as pictures, and arrange those for the report."""

from collections.abc import Sequence
from functools import partial, singledispatch

import numpy as np
from PIL import Image
from torch import Tensor

from ladle.data import Array
from ladle.data.codecs import Codec, PlaneCodec
from ladle.data.codecs.image.masks import MaskCodec
from ladle.inference.embeddings import encoders_of, to_source
from ladle.report.figures import Sheet
from ladle.runtime.embeddings import EmbeddingCodec
from ladle.runtime.sheets import sheet
from ladle.tensors import to_array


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
    apply = encoders_of(codec)[0].apply
    return None if codec.made is codec else draw(codec.made, apply(partial(to_source, codec), batch.float()))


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
