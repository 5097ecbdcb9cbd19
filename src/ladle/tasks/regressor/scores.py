"""A regressor's scores, in its targets' own units."""

import torch
from torch import Tensor

from ladle.data import Values
from ladle.inference import Scores


def per_target(predictions: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Where all true values are equal there is no variance to explain, and `r2` is 0."""
    errors = predictions.double() - truth.double()
    squared, variance = errors.square().mean(dim=0), truth.double().var(dim=0, correction=0)
    r2 = torch.where(variance > 0, 1 - squared / variance, 0)
    return {"rmse": squared.sqrt(), "mae": errors.abs().mean(dim=0), "r2": r2}


def regression_scores(values: Values, predictions: Tensor, truth: Tensor) -> Scores:
    """Each is the mean over the targets. Once there are intervals, `coverage` is the share of true values in them."""
    each = per_target(predictions, truth)
    if values.below:
        low, high = values.interval(predictions)
        each["coverage"] = ((low <= truth) & (truth <= high)).double().mean(dim=0)
    by_name = {name: {key: own[place].item() for key, own in each.items()} for place, name in enumerate(values.names)}
    return {**{key: own.mean().item() for key, own in each.items()}, "per_target": by_name}
