"""What an encoder gives."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Features(NamedTuple):
    pooled: Tensor  # N x D.
    maps: Tensor | None = None  # N x C x H x W, from the nets that keep an image's layout.
    members: Tensor | None = None  # N x K x D, from an ensemble. `pooled` is their mean.


def patch_maps(tokens: Tensor, rows: int, columns: int) -> Tensor | None:
    """A transformer's patch tokens in their places. Its other tokens come first. Some nets merge their patches."""
    if tokens.shape[1] < rows * columns:
        return None
    return tokens[:, -rows * columns :].transpose(1, 2).unflatten(2, (rows, columns))


def local_maps(layers: Sequence[Tensor]) -> Tensor:
    """One map, from those of a net's layers, in which each place describes its own neighbourhood.

    The last layer alone says more about what an image shows than about its surface. So a transformer's layers are
    averaged, and of a net in stages, whose maps shrink, the two before the last are joined, as in PatchCore.
    """
    if layers[0].shape[1:] == layers[-1].shape[1:]:
        return F.normalize(torch.stack([F.normalize(layer) for layer in layers]).sum(dim=0))
    middle = [F.avg_pool2d(layer, 3, stride=1, padding=1, count_include_pad=False) for layer in layers[-3:-1]]
    return torch.cat([F.interpolate(layer, middle[-1].shape[2:], mode="bilinear") for layer in middle], dim=1)
