"""The threshold past which an item is unusual, and how well it works."""

import math
import re

import torch
from torch import Tensor

from ladle.console import log
from ladle.data import Array
from ladle.evaluation import intervals
from ladle.evaluation.auc import roc_auc
from ladle.files import Json

# The usual labels of items that are not anomalous. `0` and `false` could also name a class or a kind of defect.
GOOD_WORDS = re.compile(r"good|normal|ok|nominal|healthy|pass|(no|non|not)[ _-]?defect(s|ive)?|defect[ _-]?free", re.I)
GOOD = re.compile(f"{GOOD_WORDS.pattern}|0|false", re.I)


def items_needed(rate: float) -> int:
    """How many good items it takes to set a false-alarm rate."""
    return math.ceil(1 / rate - 1)


def warn_if_too_few(count: int, rate: float) -> None:
    if count < items_needed(rate):
        log.warning(
            f"Too few validation items ({count}) to set a false-alarm rate of {rate:g}, "
            f"which takes {items_needed(rate)}: expect about {1 / (count + 1):.0%} false alarms."
        )


def alarm_threshold(scores: Tensor, rate: float) -> float:
    """The score that a new item like these exceeds with a chance of `rate` at most, or else the greatest."""
    return scores.kthvalue(min(len(scores), math.ceil((len(scores) + 1) * (1 - rate)))).values.item()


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
