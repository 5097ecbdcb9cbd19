"""An encoder with a linear head, whose outputs are brought to the targets' own units."""

import torch
from torch import Tensor

from ladle.data import Spec, Values
from ladle.nets.heads import HeadedNet
from ladle.settings import Section

REACH = 2  # A skewed target is predicted up to this many times its greatest training value.
FLOOR = -30  # And down to e to this power, times its mean.


class RegressorNet(HeadedNet):
    """The head gives standard deviations from the mean, or for a skewed target the same on a logarithmic scale."""

    mean: Tensor
    spread: Tensor
    skewed: Tensor
    ceiling: Tensor

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__(spec, section)
        values = spec.target
        assert isinstance(values, Values)
        mean, std, greatest, skewed = map(torch.tensor, (values.means, values.stds, values.greatest, values.skewed))
        log_std = (std / mean).square().log1p().sqrt()  # As if it were log-normal.
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("spread", torch.where(skewed, log_std, std), persistent=False)
        self.register_buffer("skewed", skewed, persistent=False)
        self.register_buffer("ceiling", torch.where(skewed, (REACH * greatest / mean).log(), 0), persistent=False)

    def link(self, scores: Tensor) -> Tensor:
        offsets = scores.float() * self.spread
        # Without its bounds, the exponential would turn one odd input into an absurd number.
        factors = offsets.minimum(self.ceiling).clamp(min=FLOOR).exp()
        return torch.where(self.skewed, self.mean * factors, self.mean + offsets)
