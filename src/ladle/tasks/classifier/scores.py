"""Compute a classifier's scores."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Array, Classes, Tags, Target
from ladle.evaluation.auc import roc_auc
from ladle.inference import Scores

CALIBRATION_BINS = 15
LEAST_ANSWERS = 10  # A class that is answered less often counts for less in the calibration error.


def scores_of(target: Target, logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Scores:
    if isinstance(target, Classes):
        return classifier_scores(target, logits, targets, torch.ones(len(targets)) if weights is None else weights)
    assert isinstance(target, Tags)
    loss = F.binary_cross_entropy_with_logits(logits.double(), targets.double()).item()
    return {"loss": loss, **tag_scores(target, target.probs(logits), targets)}


def classifier_scores(classes: Classes, logits: Tensor, targets: Tensor, weights: Tensor) -> Scores:
    """Score the logits. As in scikit-learn, balanced accuracy covers true classes, and macro F1 predicted ones too."""
    names, scaled, weights = classes.names, torch.from_numpy(classes.scaled(logits)).double(), weights.double()
    answers = torch.from_numpy(classes.answers(classes.probs(logits)))
    counts, answered, hits = tallies(answers, targets, weights, len(names))
    precision, recall, f1 = (hits / answered).nan_to_num(), hits / counts, 2 * hits / (counts + answered)
    present, sizes = counts.nonzero().flatten().tolist(), torch.bincount(targets)
    scores: Scores = {
        "accuracy": (hits.sum() / counts.sum()).item(),
        "balanced_accuracy": recall.nanmean().item(),
        "macro_f1": f1.nanmean().item(),
        "loss": (F.cross_entropy(scaled, targets, reduction="none") @ weights / weights.sum()).item(),
        "calibration_error": calibration_error(scaled.softmax(dim=1), answers, targets, weights),
    }
    if (positive := classes.positive) is not None:
        own = {"f1": f1, "precision": precision, "recall": recall}
        scores |= {name: values[positive].nan_to_num().item() for name, values in own.items()}
    if len(names) == len(present) == 2:
        margins = scaled[:, 1] - scaled[:, 0]
        scores["roc_auc"] = roc_auc(margins, targets)
        if positive is not None:
            scores["average_precision"] = average_precision(margins * (2 * positive - 1), targets == positive, weights)
    scores["worst_class"] = names[min(present, key=lambda target: recall[target].item())]
    scores["per_class"] = {
        names[target]: {
            "precision": precision[target].item(),
            "recall": recall[target].item(),
            "count": int(sizes[target]),
        }
        for target in present
    }
    return scores


def tallies(answers: Tensor, targets: Tensor, weights: Tensor, classes: int) -> list[Tensor]:
    """Return three weighted counts for each class: its true items, its predicted items, and its true positives."""
    each = (targets, weights), (answers, weights), (targets, weights * (answers == targets))
    return [torch.bincount(chosen, own, minlength=classes) for chosen, own in each]


def calibration_error(probs: Tensor, answers: Tensor, targets: Tensor, weights: Tensor) -> float:
    """Return the mean gap between confidence and accuracy, in bins of confidence of equal width.

    Every class that is answered counts alike, so that a common class cannot hide the errors of a rare one.
    """
    confidence = probs.gather(1, answers[:, None])[:, 0]
    bins = (confidence.nan_to_num() * CALIBRATION_BINS).long().clamp(max=CALIBRATION_BINS - 1)
    weights = weights / weights.mean()
    weights = weights / torch.bincount(answers, weights).clamp(min=LEAST_ANSWERS)[answers]
    gaps = torch.bincount(bins, weights * (confidence - (answers == targets).double()))
    return (gaps.abs().sum() / weights.sum()).item()


def average_precision(margins: Tensor, is_positive: Tensor, weights: Tensor) -> float:
    place = (-margins).unique(return_inverse=True)[1]
    hits, answered = torch.bincount(place, weights * is_positive), torch.bincount(place, weights)
    return (hits @ (hits.cumsum(0) / answered.cumsum(0)) / hits.sum()).item()


def average_precisions(probs: Array, has: Array) -> Array:
    """Return each tag's average precision, or NaN if no item has it. Tied items all take the last of their ranks."""
    from scipy.stats import rankdata

    ranks = rankdata(-probs, "max", axis=0).astype(int)
    hits_by_rank = np.take_along_axis(has, np.argsort(-probs, axis=0), 0).cumsum(axis=0)
    precisions = np.take_along_axis(hits_by_rank, ranks - 1, 0) / ranks
    return (precisions * has).sum(axis=0) / np.where(has.any(axis=0), has.sum(axis=0), np.nan)


def mean_average_precision(probs: Array, has: Array) -> float:
    return float(np.nanmean(average_precisions(probs, has))) if has.any() else 0.0


def tag_scores(tags: Tags, probs: Array, targets: Tensor) -> Scores:
    """Score predicted tags. `map` covers the tags that occur, and macro F1 also those that are predicted."""
    has, given = targets.numpy() > 0, tags.chosen(probs)
    counts, answered, hits = has.sum(axis=0), given.sum(axis=0), (has & given).sum(axis=0)
    f1, involved = 2 * hits / np.maximum(counts + answered, 1), counts + answered > 0
    ranking = average_precisions(probs, has)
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
