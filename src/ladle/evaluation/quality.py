"""How close a set of samples is to a set of real items, from the features of both."""

import torch
from torch import Tensor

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
