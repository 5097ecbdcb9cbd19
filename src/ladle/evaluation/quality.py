"""How close a set of samples is to a set of real items, from the features of both."""

from typing import NamedTuple

import torch
from torch import Tensor

from ladle.evaluation.intervals import Z
from ladle.inference import Scores

SAMPLES = 2000  # The Fréchet distance falls as the count grows, so only small data has fewer.
NEIGHBOURS = 3


def frechet(samples: Tensor, real: Tensor) -> float:
    """The squared Fréchet distance between the Gaussians that fit two sets."""
    if not samples.isfinite().all():
        return float("nan")
    means = [features.double().mean(dim=0) for features in (samples, real)]
    # With each covariance as R'R, the trace of the root of their product is the nuclear norm of Ra Rb'.
    a, b = (
        torch.linalg.qr((features - mean) / max(1, len(features) - 1) ** 0.5, mode="r").R
        for features, mean in zip((samples, real), means, strict=True)
    )
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float((means[0] - means[1]).square().sum() + spread))


class Estimate(NamedTuple):
    value: float
    error: float  # The standard error.

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - Z * self.error, self.value + Z * self.error


def kid(samples: Tensor, real: Tensor) -> Estimate:
    """The squared maximum mean discrepancy under a cubic kernel (Bińkowski et al., 2018).

    It is unbiased: two sets from one source get 0 on average however small they are, and so may get less.
    """

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        return (a.double() @ b.double().T / a.shape[1] + 1) ** 3

    def to_the_others(features: Tensor) -> Tensor:
        within = kernel(features, features)
        return (within.sum(dim=1) - within.diagonal()) / (len(within) - 1) if len(within) > 1 else within[0]

    # For each item, how much more it is like its own set than like the other.
    across = kernel(samples, real)
    gaps = to_the_others(samples) - across.mean(dim=1), to_the_others(real) - across.mean(dim=0)
    variance = sum(4 * float(gap.var(correction=0)) / len(gap) for gap in gaps)
    return Estimate(sum(float(gap.mean()) for gap in gaps), variance**0.5)


def _coverage(points: Tensor, others: Tensor) -> float:
    """The share of `others` within some point's reach, which is the distance to its third neighbour."""
    reach = torch.cdist(points, points).kthvalue(min(NEIGHBOURS + 1, len(points)), dim=1).values
    return (torch.cdist(others, points) <= reach).any(dim=1).double().mean().item()


def quality(samples: Tensor, real: Tensor) -> Scores:
    """Precision and recall are those of Kynkäänniemi et al. (2019), on equally many of each."""
    count = min(len(samples), len(real))
    spreads = [features.var(dim=0, correction=0).sum().item() ** 0.5 for features in (samples, real)]
    return {
        "frechet": frechet(samples, real),
        "precision": _coverage(real[:count], samples[:count]),
        "recall": _coverage(samples[:count], real[:count]),
        "diversity": spreads[0] / spreads[1] if spreads[1] else 1.0,
    }
