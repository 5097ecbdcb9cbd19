"""The threshold past which an item is unusual, and how well it works."""

import math
import re

import torch
from torch import Tensor

from ladle.data import Array
from ladle.evaluation import intervals
from ladle.evaluation.auc import roc_auc
from ladle.files import Json

# The usual labels of items that are not anomalous. `0` and `false` could also name a class or a kind of defect.
GOOD_WORDS = re.compile(r"good|normal|ok|nominal|healthy|pass|(no|non|not)[ _-]?defect(s|ive)?|defect[ _-]?free", re.I)
GOOD = re.compile(f"{GOOD_WORDS.pattern}|0|false", re.I)
SURE = 0.95
USUAL_SPREAD = 0.5  # Of the logarithms of scores, where there are too few to measure it.


def items_needed(rate: float) -> int:
    """How many good items it takes to set a false-alarm rate."""
    return math.ceil(1 / rate - 1)


def alarm_threshold(scores: Tensor, rate: float) -> float:
    """Return the score that a new item like these exceeds with a chance of `rate` at most.

    Too few items cannot show such a score. It is then an upper 95% bound on it, if scores are log-normal.
    """
    from scipy.special import nctdtrit, ndtri

    if (count := len(scores)) >= items_needed(rate):
        return scores.kthvalue(min(count, math.ceil((count + 1) * (1 - rate)))).values.item()
    logarithms = scores[scores > 0].double().log()
    if not (count := len(logarithms)):
        return 0.0
    usual, root = ndtri(1 - rate), math.sqrt(count)
    if count > 2:
        reach = logarithms.std().item() * nctdtrit(count - 1, usual * root, SURE) / root
    else:
        reach = USUAL_SPREAD * (usual + ndtri(SURE) / root)
    return max(scores.max().item(), math.exp(logarithms.mean().item() + reach))


def alarm_scores(scores: Tensor, anomalous: Array, threshold: float) -> Json:
    """Those that the items allow: they may all be good, or all anomalous."""
    alarms, found = (scores > threshold).numpy(), {}
    if anomalous.any() and not anomalous.all():
        found["roc_auc"] = roc_auc(scores, torch.from_numpy(anomalous))
    if anomalous.any():
        found["detection_rate"] = float(alarms[anomalous].mean())
    if not anomalous.all():
        found["false_alarm_rate"] = float(alarms[~anomalous].mean())
    return found


def auc_interval(auc: float, anomalous: Array) -> tuple[float, float]:
    """An AUC is at most as uncertain as a share of the smaller side's items."""
    return intervals.wilson(auc, min(anomalous.sum(), (~anomalous).sum()))
