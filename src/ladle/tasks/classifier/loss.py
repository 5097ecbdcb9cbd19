"""All learners share the classifier's loss, monitors and threshold goals."""

from dataclasses import replace
from operator import itemgetter

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladle.data import Classes, Spec, Tags
from ladle.errors import LadleError
from ladle.learners.problem import Objective
from ladle.tasks.classifier.data import ClassifierData
from ladle.tensors import Dataset

MOST_LEAF_VALUE = 3.0  # Without a limit, the trees of a rare class can take huge steps.
MONITORS = {"accuracy": 1, "balanced_accuracy": 1, "macro_f1": 1, "roc_auc": 1, "loss": -1}
TAG_MONITORS = {"map": 1, "macro_f1": 1, "micro_f1": 1, "loss": -1}


class CrossEntropy(nn.Module):
    """Return each item's cross-entropy: over its classes, or as the mean over its tags."""

    weights: Tensor
    offsets: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.target = spec.target
        self.register_buffer("weights", torch.ones(len(spec.classes)), persistent=False)
        self.register_buffer("offsets", torch.zeros(len(spec.classes)), persistent=False)

    def balance(self, data: ClassifierData, can_sample: bool) -> None:
        """Follow `data.balance`. A learner that cannot sample rare classes more often weights them instead."""
        if data.balance == "weights" or (data.balance == "sampling" and not can_sample):
            counts = torch.from_numpy(data.class_counts)
            self.weights.copy_(counts.sum() / (counts.count_nonzero() * counts.clamp(min=1)))
        if data.balance != "none" and isinstance(self.target, Classes) and self.target.shares:
            # The loss sees logits for even classes, so the net's own are those for the real shares.
            self.offsets.copy_(torch.from_numpy(-self.target.log_shares))

    def forward(self, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        if isinstance(self.target, Tags):
            smoothed = targets * (1 - smoothing) + smoothing / 2
            return F.binary_cross_entropy_with_logits(logits.float(), smoothed, reduction="none").mean(dim=1)
        weights = targets @ self.weights if targets.ndim == 2 else self.weights[targets]  # Mixup gives soft targets.
        return weights * F.cross_entropy(logits + self.offsets, targets, label_smoothing=smoothing, reduction="none")

    def objectives(self, data: Dataset) -> list[Objective]:
        """Return this loss in LightGBM's terms."""
        outputs, weights, binary = list(range(len(self.weights))), data.item_weights, {"objective": "binary"}
        if isinstance(self.target, Tags):
            return [Objective(binary, data.targets[:, at], weights, [at], itemgetter((..., [at]))) for at in outputs]
        weights = weights * self.weights.numpy()[data.targets]
        if len(outputs) == 2:
            return [Objective(binary, data.targets, weights, [1], lambda logits: (logits + self.offsets).diff(dim=1))]
        settings = {"objective": "multiclass", "num_class": len(outputs), "max_delta_step": MOST_LEAF_VALUE}
        return [Objective(settings, data.targets, weights, outputs, self.offsets.add)]


def with_goal(spec: Spec, min_recall: float | None, min_precision: float | None) -> Spec:
    """Return the spec with the goal for which the threshold between two classes is to be set."""
    if min_recall and min_precision:
        raise LadleError("One threshold cannot keep both task.min_recall and task.min_precision. Set only one.")
    if isinstance(target := spec.target, Classes) and target.positive is not None:
        return Spec(spec.codec, replace(target, min_recall=min_recall, min_precision=min_precision))
    if min_recall or min_precision:
        raise LadleError("task.min_recall and task.min_precision are for exactly two classes, such as yes and no.")
    return spec


def monitors_of(spec: Spec) -> dict[str, int]:
    if not isinstance(spec.target, Classes):
        return TAG_MONITORS
    return MONITORS | ({} if spec.target.positive is None else {"average_precision": 1})
