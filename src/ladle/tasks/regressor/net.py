"""An encoder with a linear head, whose outputs are brought to the targets' own units."""

import torch
from torch import Tensor, nn

from ladle.data import Spec, Values
from ladle.nets.heads import HeadedNet
from ladle.settings import Section

REACH = 2  # A skewed target is predicted up to this many times its greatest training value.
FLOOR = -30  # And down to e to this power, times its mean.


class Units(nn.Module):
    """Turn standard deviations from the mean into the targets' own units. A skewed target's are logarithmic."""

    mean: Tensor
    spread: Tensor
    skewed: Tensor
    ceiling: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        values = spec.target
        assert isinstance(values, Values)
        mean, std, greatest, skewed = map(torch.tensor, (values.means, values.stds, values.greatest, values.skewed))
        log_std = (std / mean).square().log1p().sqrt()  # As if it were log-normal.
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("spread", torch.where(skewed, log_std, std), persistent=False)
        self.register_buffer("skewed", skewed, persistent=False)
        self.register_buffer("ceiling", torch.where(skewed, (REACH * greatest / mean).log(), 0), persistent=False)

    def forward(self, scores: Tensor) -> Tensor:
        offsets = scores.float() * self.spread
        # Without its bounds, the exponential would turn one odd input into an absurd number.
        factors = offsets.minimum(self.ceiling).clamp(min=FLOOR).exp()
        return torch.where(self.skewed, self.mean * factors, self.mean + offsets)

    def deviance(self, predictions: Tensor, truth: Tensor) -> Tensor:
        """Return each item's squared error, or for a skewed target Tweedie's deviance of power 1.5.

        Like an error in the logarithm, Tweedie's keeps a few huge values from drowning the rest. Unlike that, it takes
        zeros, and is least at the mean, so that predictions are not biased low.
        """
        # The other targets get ones here, because a NaN in the branch that `where` leaves out still spoils gradients.
        predicted, true = (
            torch.where(self.skewed, values / self.mean.where(self.skewed, 1), 1).sqrt()
            for values in (predictions, truth)
        )
        tweedie = 4 * (true - predicted).square() / predicted
        squared = ((predictions - truth) / self.spread).square()
        return torch.where(self.skewed, tweedie / self.spread.square(), squared).mean(dim=1)


class RegressorNet(HeadedNet):
    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__(spec, section)
        self.units = Units(spec)

    def link(self, scores: Tensor) -> Tensor:
        return self.units(scores)
