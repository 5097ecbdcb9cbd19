"""A segmenter has to beat a guess from each pixel's colour and its place in the frame."""

import numpy as np

from ladle.data import Array
from ladle.data.codecs.image.segments import VOID
from ladle.data.store.parallel import in_parallel
from ladle.tasks.segmenter.classes import masks_of
from ladle.tasks.segmenter.model import counts_at_size
from ladle.tensors import Dataset

NAME = "colour and place"
LEVELS, CELLS, MOST_IMAGES = 8, 12, 300  # Each channel has so many levels, and each side so many cells.


def baseline_counts(data: Dataset, rows: Array) -> Array:
    """Fit naive Bayes on the training images, and return its counts for some others."""
    masks, (height, width) = masks_of(data.spec), data.codec.shape[1:]
    places = (np.arange(height) * CELLS // height)[:, None] * CELLS + np.arange(width) * CELLS // width
    tables = np.ones((2, LEVELS**3, len(masks.names)))

    def bins(row: Array) -> tuple[Array, Array]:
        pixels = data.store.array[row[None]][0, ..., :3]
        levels = (pixels * (LEVELS / 256 if pixels.dtype == np.uint8 else LEVELS)).astype(int).clip(0, LEVELS - 1)
        return levels @ LEVELS ** np.arange(levels.shape[2]), places

    for row in data.sample("train", MOST_IMAGES):
        truth = data.stored_targets[row[None]][0, ..., 0]
        for table, own in zip(tables, bins(row), strict=True):
            pairs = (own * table.shape[1] + truth)[truth != VOID]
            table += np.bincount(pairs, minlength=table.size).reshape(table.shape)
    sizes = tables[0].sum(axis=0)
    by_colour, by_place = np.log(tables / sizes).astype(np.float32)
    by_place += np.log(sizes) / 2  # Half of the prior, since small classes count as much as large ones.

    def count(row: Array) -> Array:
        answer = (by_colour[bins(row)[0]] + by_place[places]).argmax(axis=2).astype(np.uint8)
        return counts_at_size(answer, masks.whole(data.index.target_images[int(row)]), len(masks.names))

    return np.stack(list(in_parallel(count, rows)))
