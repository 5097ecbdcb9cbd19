"""A classifier's scores."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Array, Classes, Tags, Target
from ladle.evaluation.auc import roc_auc
from ladle.inference import Scores

CALIBRATION_BINS = 15


def scores_of(target: Target, logits: Tensor, targets: Tensor) -> Scores:
    if isinstance(target, Classes):
        return classifier_scores(target.scaled(logits), targets, target.classes)
    assert isinstance(target, Tags)
    loss = F.binary_cross_entropy_with_logits(logits.double(), targets.double()).item()
    return {"loss": loss, **tag_scores(target, target.probs(logits), targets)}


def classifier_scores(logits: Tensor, targets: Tensor, classes: Sequence[str]) -> Scores:
    """As in scikit-learn, balanced accuracy covers the classes that occur, and macro F1 also those predicted."""
    answers = logits.argmax(dim=1)
    counts, answered, hits = (
        torch.bincount(chosen, minlength=len(classes)).double()
        for chosen in (targets, answers, targets[answers == targets])
    )
    precision, recall, f1 = hits / answered.clamp(min=1), hits / counts, 2 * hits / (counts + answered)
    present = counts.nonzero().flatten().tolist()
    scores: Scores = {
        "accuracy": (hits.sum() / counts.sum()).item(),
        "balanced_accuracy": recall.nanmean().item(),
        "macro_f1": f1.nanmean().item(),
        "loss": F.cross_entropy(logits.double(), targets).item(),
        "calibration_error": calibration_error(logits.double().softmax(dim=1).amax(dim=1), answers == targets),
    }
    if len(classes) == len(present) == 2:
        scores["roc_auc"] = roc_auc(logits[:, 1] - logits[:, 0], targets)
    scores["worst_class"] = classes[min(present, key=lambda target: recall[target].item())]
    scores["per_class"] = {
        classes[target]: {
            "precision": precision[target].item(),
            "recall": recall[target].item(),
            "count": int(counts[target]),
        }
        for target in present
    }
    return scores


def calibration_error(confidence: Tensor, is_right: Tensor) -> float:
    """The mean gap between confidence and accuracy, in bins of confidence of equal width."""
    bins = (confidence.nan_to_num() * CALIBRATION_BINS).long().clamp(max=CALIBRATION_BINS - 1)
    return torch.bincount(bins, confidence - is_right.double()).abs().sum().item() / len(confidence)


def average_precisions(probs: Array, has: Array) -> Array:
    """Of each tag, or NaN for one that no item has. Items that tie all count as ranked last among themselves."""
    from scipy.stats import rankdata

    ranks = rankdata(-probs, "max", axis=0).astype(int)
    hits_by_rank = np.take_along_axis(has, np.argsort(-probs, axis=0), 0).cumsum(axis=0)
    precisions = np.take_along_axis(hits_by_rank, ranks - 1, 0) / ranks
    return (precisions * has).sum(axis=0) / np.where(has.any(axis=0), has.sum(axis=0), np.nan)


def mean_average_precision(probs: Array, has: Array) -> float:
    return float(np.nanmean(average_precisions(probs, has))) if has.any() else 0.0


def tag_scores(tags: Tags, probs: Tensor, targets: Tensor) -> Scores:
    """`map` covers the tags that occur, and macro F1 also those that are given."""
    has, given = targets.numpy() > 0, tags.chosen(probs).numpy()
    counts, answered, hits = has.sum(axis=0), given.sum(axis=0), (has & given).sum(axis=0)
    f1, involved = 2 * hits / np.maximum(counts + answered, 1), counts + answered > 0
    ranking = average_precisions(probs.numpy(), has)
    per_tag = {
        tags.names[place]: {
            "average_precision": float(ranking[place]),
            "precision": float(hits[place] / max(answered[place], 1)),
            "recall": float(hits[place] / counts[place]),
            "f1": float(f1[place]),
            "count": int(counts[place]),
        }
        for place in np.flatnonzero(counts)
    }
    return {
        "map": float(np.nanmean(ranking)) if has.any() else 0.0,
        "macro_f1": float(f1[involved].mean()) if involved.any() else 0.0,
        "micro_f1": float(2 * hits.sum() / max(counts.sum() + answered.sum(), 1)),
        "per_tag": per_tag,
    }
