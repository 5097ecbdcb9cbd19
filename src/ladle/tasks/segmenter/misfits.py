"""Find the masks that do not have the size of their images."""

import numpy as np

from ladle.console import log
from ladle.data import SKIPPED, Array
from ladle.data.codecs.image import ImageCodec
from ladle.data.lazy import taken
from ladle.data.store.parallel import in_parallel
from ladle.errors import LadleError, counted, listed
from ladle.tensors import Dataset


def without_misfits(data: Dataset) -> Dataset:
    """Name the masks that have another size than their images. Those of another shape too are skipped."""

    index = data.index

    def sizes(row: int) -> Array:
        return np.concatenate([ImageCodec.sizes([items[row]]) for items in (index.items, index.target_images)])[:, :2]

    rows = np.flatnonzero(data.splits != SKIPPED)
    own, theirs = np.array([*in_parallel(sizes, rows.tolist())]).reshape(-1, 2, 2).transpose(1, 0, 2)
    is_distorted = np.abs(own[:, 0] * theirs[:, 1] / own[:, 1] - theirs[:, 0]) > 1 + 0.01 * theirs[:, 0]
    if len(scaled := rows[(own != theirs).any(axis=1) & ~is_distorted]):
        which = listed(taken(index.names, scaled), 3)
        log.warning(f"The masks of {counted(len(scaled), 'image')} have another size, and are scaled to fit: {which}.")
    if is_distorted.mean() > 1 / 2:
        first = np.argmax(is_distorted)
        raise LadleError(
            f"Most masks have another shape than their images. {index.names[rows[first]]} is "
            + "{:.0f}x{:.0f}, and its mask {:.0f}x{:.0f} (height x width).".format(*own[first], *theirs[first])
        )
    return data.without(np.isin(np.arange(len(index)), rows[is_distorted]), "whose mask has another size and shape")
