"""Many images on one sheet."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from ladle.data.codecs.image.pixels import picture
from ladle.data.items import Array
from ladle.data.spec import Spec
from ladle.files import writing
from ladle.report.figures import Sheet

LEAST_TILE = 56
GAP = 2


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


def pictures(spec: Spec, *batches: Tensor) -> list[Array] | None:
    return side_by_side(*(spec.draw(batch) for batch in batches if len(batch)))


def sheets(name: str, title: str, spec: Spec, batch: Tensor, columns: int | None = None, note: str = "") -> list[Sheet]:
    """One sheet, or none for data that has no pictures."""
    drawn = spec.draw(batch)
    return [] if drawn is None else [Sheet(name, title, drawn, columns, note=note)]


def save_png(path: Path, image: Image.Image) -> None:
    with writing(path) as file:
        image.save(file, "PNG")
