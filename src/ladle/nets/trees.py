"""Boosted trees as a net, so that they are saved, loaded and exported like any other."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

MOST_DEPTH = 10


class Forest(nn.Module):
    """The nodes of all trees are in one list. A leaf is its own child, so every path can take the same steps."""

    roots: Tensor  # There is a row for each round of boosting, with a tree for each output.
    features: Tensor
    thresholds: Tensor
    branches: Tensor  # The second is for values above the threshold.
    values: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("roots", torch.zeros(0, outputs, dtype=torch.long))
        self.register_buffer("features", torch.zeros(0, dtype=torch.long))
        self.register_buffer("branches", torch.zeros(0, 2, dtype=torch.long))
        self.register_buffer("thresholds", torch.zeros(0))
        self.register_buffer("values", torch.zeros(0))
        self.register_load_state_dict_pre_hook(Forest._take_sizes)

    def _take_sizes(self, state: Mapping[str, Tensor], prefix: str, *_: object) -> None:
        for name, own in self.named_buffers():
            setattr(self, name, own.new_empty(state.get(prefix + name, own).shape))

    def forward(self, inputs: Tensor) -> Tensor:
        nodes = self.roots.flatten().expand(inputs.shape[0], -1)
        for _ in range(MOST_DEPTH):
            is_above = inputs.gather(1, self.features[nodes]) > self.thresholds[nodes]
            nodes = self.branches.flatten()[2 * nodes + is_above.long()]
        return self.values[nodes].unflatten(1, self.roots.shape).sum(dim=1)
