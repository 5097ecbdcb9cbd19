"""Many images on one sheet."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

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


def picture(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])


def contact_sheet(groups: Sequence[Array]) -> Image.Image:
    """Groups of equally many images, none of which is broken across lines."""
    return sheet(np.concatenate(groups), len(groups[0]) * max(1, 8 // len(groups[0])))


def pictures(spec: Spec, *batches: Tensor) -> list[Array] | None:
    """The batches' first items together, then their second, and so on. Data that is not images has no pictures."""
    if len(spec.shape) != 3 or not len(batches[0]):
        return None
    return list(np.stack([spec.to_array(batch) for batch in batches], axis=1))


def sheets(name: str, title: str, spec: Spec, batch: Tensor, columns: int | None = None, note: str = "") -> list[Sheet]:
    """One sheet, or none for data that is not images."""
    return [Sheet(name, title, spec.to_array(batch), columns, note=note)] if len(spec.shape) == 3 else []


def save_png(path: Path, image: Image.Image) -> None:
    with writing(path) as file:
        image.save(file, "PNG")
