"""Put many images on one sheet."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from ladle.data import Array
from ladle.data.codecs.image.pixels import picture
from ladle.files import writing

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


def save_png(path: Path, image: Image.Image) -> None:
    with writing(path) as file:
        image.save(file, "PNG")
