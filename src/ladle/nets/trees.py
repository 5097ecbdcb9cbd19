"""Boosted trees as a net, so that they are saved, loaded and exported like any other."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

MOST_DEPTH = 10


class Forest(nn.Module):
    """The nodes of all trees are in one list. A leaf is its own child, so every path can take the same steps."""

    roots: Tensor
    features: Tensor
    thresholds: Tensor
    branches: Tensor  # A node has two in a row. The second is for values above its threshold.
    values: Tensor
    outputs: Tensor  # Each tree has a row, with a 1 for the output that it adds to.
    bias: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        for name in ("roots", "features", "branches"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        for name in ("thresholds", "values"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("outputs", torch.zeros(0, outputs))
        self.register_buffer("bias", torch.zeros(outputs))
        self.register_load_state_dict_pre_hook(Forest._take_sizes)

    def _take_sizes(self, state: Mapping[str, Tensor], prefix: str, *_: object) -> None:
        for name, own in self.named_buffers():
            setattr(self, name, own.new_empty(state.get(prefix + name, own).shape))

    def forward(self, inputs: Tensor) -> Tensor:
        def at(table: Tensor, places: Tensor) -> Tensor:
            return table.index_select(0, places.flatten()).view_as(places)  # Indexing takes several times as long.

        nodes = self.roots.expand(inputs.shape[0], -1)
        for _ in range(MOST_DEPTH):
            is_above = inputs.gather(1, at(self.features, nodes)) > at(self.thresholds, nodes)
            nodes = at(self.branches, torch.add(is_above.long(), nodes, alpha=2))
        return at(self.values, nodes) @ self.outputs + self.bias
