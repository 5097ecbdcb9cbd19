"""Show `ladle inspect` what the masks of some data hold."""

from typing import cast

import numpy as np

from ladle.data import SKIPPED, Array, Images, Spec
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import frame, resized_mask
from ladle.data.codecs.image.segments import VOID
from ladle.files import Json
from ladle.tasks.segmenter.classes import class_map_codec
from ladle.tasks.segmenter.misfits import without_misfits
from ladle.tasks.segmenter.predictor import overlay
from ladle.tensors import Dataset

COUNTED, SHOWN, SHOWN_SIZE = 1000, 24, (168, 224)


def of_masks(data: Dataset) -> tuple[Json, Array]:
    """Return each class's share of the area and of the images, and some images with their masks drawn over them."""
    masks = class_map_codec(data.index, data.codec.shape, None)
    data = without_misfits(Dataset.decode(data.index, Spec(data.codec, Images(masks))))
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.splits != SKIPPED))[:COUNTED]
    counts = np.stack([np.bincount(masks.whole(data.index.target_images[row]).ravel(), minlength=256) for row in rows])
    places = {name: at for at, name in enumerate(masks.names)} | ({"(void)": VOID} if masks.void else {})
    shares = {
        name: {"area": counts[:, at].sum().item() / counts.sum().item(), "images": (counts[:, at] > 0).mean().item()}
        for name, at in places.items()
    }

    def drawn(row: int) -> Array:
        pixels = frame(cast(ImageCodec, data.codec).pixels(data.index.items[row]), SHOWN_SIZE, "stretch")
        return overlay(pixels, resized_mask(masks.whole(data.index.target_images[row]), SHOWN_SIZE), masks)

    return shares, np.stack([drawn(row) for row in rows[:SHOWN]])
