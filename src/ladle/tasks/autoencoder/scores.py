"""An autoencoder's scores, and the threshold past which an item is unusual."""

import math
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.evaluation.auc import roc_auc
from ladle.inference.model import Scores

ACTIVE_VARIANCE = 0.01  # A unit is active if its mean varies by more than this over the items (Burda et al., 2016).
NORMAL_NAMES = ("", "good", "normal", "ok")


def normal_labels(data: Dataset) -> list[str]:
    """Those that were given for training, wherever the draw has put them. Any other label is an anomaly's."""
    labels = sorted(set(data.labels[np.isin(data.index.splits, ("", "train"))].tolist()))
    return list(NORMAL_NAMES) if labels == [""] else labels


def is_anomalous(labels: Array, normal: Collection[str]) -> Array:
    return ~np.isin(labels, [*normal, ""])


def alarm_threshold(errors: Tensor, rate: float) -> float:
    """The error that a new item like these exceeds with a chance of `rate` at most, or else the greatest."""
    return errors.kthvalue(min(len(errors), math.ceil((len(errors) + 1) * (1 - rate)))).values.item()


def error_scores(errors: Tensor, labels: Array, normal: Collection[str], threshold: float) -> Scores:
    scores = {"mse": errors.double().mean().item()}
    anomalous = torch.from_numpy(is_anomalous(labels, normal))
    if anomalous.any() and not anomalous.all():
        scores["roc_auc"] = roc_auc(errors, anomalous)
        scores["detection_rate"] = (errors[anomalous] > threshold).double().mean().item()
        scores["false_alarm_rate"] = (errors[~anomalous] > threshold).double().mean().item()
    return scores


def code_scores(codes: Tensor, kl: Tensor) -> Scores:
    active = (codes.var(dim=0, correction=0) > ACTIVE_VARIANCE).sum()
    return {"kl": kl.double().mean().item(), "active_units": float(active)}
