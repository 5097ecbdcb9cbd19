"""The area under the ROC curve. torchmetrics and scikit-learn have it too, but each takes seconds to import."""

import torch
from torch import Tensor


def roc_auc(scores: Tensor, is_positive: Tensor) -> float:
    """Return the chance that a positive item scores above a negative one, where a tie counts half."""
    negatives, positives = scores[is_positive == 0].sort().values, scores[is_positive != 0]
    beaten = sum(torch.searchsorted(negatives, positives, right=right).sum().item() for right in (False, True)) / 2
    return beaten / max(1, len(negatives) * len(positives))
