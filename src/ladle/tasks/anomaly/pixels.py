"""Score maps against masks, pixel by pixel."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ladle.data import Array
from ladle.data.codecs.image.pixels import opened, read_pixels

BINS = 4096
MOST_PIXELS = 2**18  # Of a larger image, an even grid of about this many stands for the rest.


def read_mask(file: Path, size: tuple[int, ...]) -> Array:
    """Return where the defect is: what is painted on a clear mask, or else what is bright, unlike a JPEG's noise."""
    with opened(file) as image:
        opacity = (
            np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., 3] if image.has_transparency_data else None
        )
    values = opacity if opacity is not None and opacity.min() == 0 else read_pixels(file, 3, None).max(axis=2)
    mask = Image.fromarray(values > values.max() // 8)
    return np.asarray(mask.resize((size[1], size[0]), Image.Resampling.NEAREST))


class PixelAuc:
    """The area under the ROC curve of all pixels. It keeps only histograms, so any number of images fits."""

    def __init__(self, threshold: float) -> None:
        self.threshold, self.counts = threshold or 1.0, np.zeros((2, BINS))

    def add(self, distances: Array, mask: Array) -> None:
        step = int((distances.size / MOST_PIXELS) ** 0.5) + 1
        distances, mask = distances[::step, ::step], mask[::step, ::step]
        bins = (distances / (distances + self.threshold) * (BINS - 1)).astype(int)
        self.counts += step**2 * np.bincount((bins + BINS * mask).ravel(), minlength=2 * BINS).reshape(2, BINS)

    def scores(self) -> dict[str, float]:
        good, defective = self.counts
        if not good.any() or not defective.any():
            return {}
        below = good.cumsum() - good / 2
        return {"pixel_roc_auc": float((defective * below).sum() / (good.sum() * defective.sum()))}
