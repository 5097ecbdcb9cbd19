"""What an encoder gives."""

from typing import NamedTuple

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
