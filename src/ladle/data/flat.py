"""Items as plain rows of numbers, for the linear methods that serve as baselines."""

import math

import torch.nn.functional as F
from torch import Tensor

MOST_VALUES = 3 * 32 * 32


def flatten(batch: Tensor, most: int = MOST_VALUES) -> Tensor:
    """An image of more than `most` values is averaged down to about that many."""
    shrink = math.sqrt(most / batch[0].numel())
    if batch.ndim == 4 and shrink < 1:
        rows, columns = (max(1, round(side * shrink)) for side in batch.shape[2:])
        batch = F.adaptive_avg_pool2d(batch, (rows, columns))
    return batch.flatten(1)
