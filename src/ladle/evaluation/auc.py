"""The area under the ROC curve."""

from torch import Tensor


def roc_auc(scores: Tensor, is_positive: Tensor) -> float:
    from torchmetrics.functional.classification import binary_auroc  # It is slow to import.

    # Ranks, because torchmetrics squashes other values with a sigmoid, which ties the large ones.
    ranks = scores.unique(return_inverse=True)[1]
    return binary_auroc(ranks.double() / len(ranks), is_positive).item()
