"""What images and spectrograms share: they are planes of values from 0 to 1."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ladle.data.flat import flatten
from ladle.data.items import Array
from ladle.data.spec import Spec

THUMBNAIL_SIDE = 12


@dataclass(frozen=True, kw_only=True)
class PlaneSpec(Spec):
    bounded = True

    def to_tensor(self, stored: Tensor) -> Tensor:
        batch = stored.permute(0, 3, 1, 2)  # Stored as H x W x C, a batch is channels-last without a copy.
        return batch / 255 if batch.dtype == torch.uint8 else batch

    def draw(self, batch: Tensor) -> Array:
        return batch.float().clamp(0, 1).mul(255).round().byte().permute(0, 2, 3, 1).numpy(force=True)

    def thumbnails(self, stored: Array) -> Array:
        for axis in (1, 2):
            starts = np.unique(np.arange(THUMBNAIL_SIDE) * stored.shape[axis] // THUMBNAIL_SIDE)
            stored = np.add.reduceat(stored, starts, axis, np.float32)
        return stored.reshape(len(stored), -1, stored.shape[3]).swapaxes(1, 2)

    def plain(self, batch: Tensor) -> Array:
        return flatten(batch).numpy()
