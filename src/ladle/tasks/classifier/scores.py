"""A classifier's scores."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.evaluation.auc import roc_auc
from ladle.inference import Scores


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
