"""A segmenter's scores. They come from three counts of pixels for each image and class."""

from collections.abc import Sequence

import numpy as np

from ladle.data import Array
from ladle.data.codecs.image.segments import VOID
from ladle.inference import Scores

MONITORS = {"iou": 1, "loss": -1, "pixel_accuracy": 1}


def counts_of(answer: Array, truth: Array, classes: int) -> Array:
    """Count for each class the pixels that are rightly given it, that are given it, and that have it."""
    answer, truth = answer[truth != VOID], truth[truth != VOID]
    return np.stack(
        [np.bincount(some, minlength=VOID + 1)[:classes] for some in (truth[answer == truth], answer, truth)]
    )


def ious(counts: Array) -> Array:
    """Return each class's intersection over union, across some images. It is NaN for one that is nowhere."""
    right, answered, true = counts.sum(axis=0)
    return np.divide(right, union := answered + true - right, out=np.full(len(right), np.nan), where=union > 0)


def mean_iou(counts: Array) -> float:
    found = ious(counts)
    return float(np.nanmean(found)) if np.isfinite(found).any() else 0.0


def scores_of(counts: Array, names: Sequence[str]) -> Scores:
    right, _, true = counts.sum(axis=0) / max(1, counts[:, 2].sum())
    per_class = {
        name: {"iou": iou, "dice": 2 * iou / (1 + iou), "share": share}
        for name, iou, share in zip(names, ious(counts).tolist(), true.tolist(), strict=True)
        if not np.isnan(iou)
    }
    dice = float(np.mean([own["dice"] for own in per_class.values()] or 0))
    return {"iou": mean_iou(counts), "dice": dice, "pixel_accuracy": float(right.sum()), "per_class": per_class}
