"""A regressor's scores, in its targets' own units."""

import torch
from torch import Tensor

from ladle.data import Values
from ladle.inference import Scores

MONITORS = {"r2": 1, "rmse": -1, "mae": -1}


def per_target(predictions: Tensor, truth: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """Where all true values are equal there is no variance to explain, and `r2` is 0."""
    shares, errors = weights.double() / weights.double().sum(), predictions.double() - truth.double()
    spread = truth.double() - truth[0]  # So that equal values give exactly 0.
    squared, variance = shares @ errors.square(), shares @ (spread - shares @ spread).square()
    r2 = torch.where(variance > 0, 1 - squared / variance, 0)
    return {"rmse": squared.sqrt(), "mae": shares @ errors.abs(), "r2": r2}


def regression_scores(values: Values, predictions: Tensor, truth: Tensor, weights: Tensor) -> Scores:
    """Each is the mean over the targets. Once there are intervals, `coverage` is the share of true values in them."""
    each = per_target(predictions, truth, weights)
    if values.below:
        low, high = map(torch.from_numpy, values.interval(predictions))
        each["coverage"] = ((low <= truth) & (truth <= high)).double().mean(dim=0)
    by_name = {name: {key: own[place].item() for key, own in each.items()} for place, name in enumerate(values.names)}
    return {**{key: own.mean().item() for key, own in each.items()}, "per_target": by_name}
