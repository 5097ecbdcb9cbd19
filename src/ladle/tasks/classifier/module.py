"""Train a classifier."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core import SupervisedModule
from ladle.data import Batch, Classes, Spec, Tags
from ladle.errors import LadleError
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.nets.heads import HeadedNet
from ladle.report import Figure
from ladle.settings import Fraction, Section, Share, defaults
from ladle.tasks.classifier.class_results import ClassScorer
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.figures import answers_table
from ladle.tasks.classifier.scores import scores_of
from ladle.tasks.classifier.tag_results import TagScorer

DEFAULTS = defaults("task/classifier")["task"]
TAG_MONITORS = {"map": 1, "macro_f1": 1, "micro_f1": 1, "loss": -1}


class ClassifierModule(SupervisedModule):
    monitors = {"accuracy": 1, "balanced_accuracy": 1, "macro_f1": 1, "roc_auc": 1, "loss": -1}
    mixes = True
    data: ClassifierDataModule
    class_weights: Tensor
    class_offsets: Tensor

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = DEFAULTS["monitor"],
        label_smoothing: Fraction = DEFAULTS["label_smoothing"],
        min_recall: Share | None = DEFAULTS["min_recall"],
        min_precision: Share | None = DEFAULTS["min_precision"],
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = HeadedNet(self.spec, net or usual_net(self.spec))
        self.label_smoothing, self.has_tags = label_smoothing, isinstance(self.spec.target, Tags)
        if self.has_tags:
            self.monitors = TAG_MONITORS
        if isinstance(target := self.spec.target, Classes) and target.positive is not None:
            self.monitors = self.monitors | {"average_precision": 1}
            self.spec = Spec(self.spec.codec, replace(target, min_recall=min_recall, min_precision=min_precision))
        elif min_recall or min_precision:
            raise LadleError("task.min_recall and task.min_precision are for exactly two classes, such as yes and no.")
        if min_recall and min_precision:
            raise LadleError("One threshold cannot keep both task.min_recall and task.min_precision. Set only one.")
        self.register_buffer("class_offsets", torch.zeros(len(self.spec.classes)), persistent=False)
        self.register_buffer("class_weights", torch.ones(len(self.spec.classes)), persistent=False)

    @property
    def default_monitor(self) -> str:
        if not (self.is_attached and self.data.is_imbalanced):
            return super().default_monitor
        return "average_precision" if "average_precision" in self.monitors and self._can_rank else "balanced_accuracy"

    @cached_property
    def _can_rank(self) -> bool:
        """Whether there are two classes, and any validation split has both."""
        validated = set(self.data.dataset.labels[self.data.dataset.rows("val")]) or self.spec.classes
        return len(self.spec.classes) == len(validated) == 2

    def evidence(self, monitor: str) -> float:
        """A score that gives every class its due rests on the items of the rare ones."""
        counts = np.unique(self.data.dataset.labels[self.data.dataset.rows("val")], return_counts=True)[1]
        if self.has_tags or monitor in ("accuracy", "loss"):
            return super().evidence(monitor)
        return min(super().evidence(monitor), len(counts) ** 2 / (1 / counts).sum())

    @property
    def scorer(self) -> ClassScorer | TagScorer:
        if self.has_tags:
            return TagScorer(self.data.dataset)
        return ClassScorer(self.data.dataset, self.data.is_imbalanced)

    def on_attach(self) -> None:
        super().on_attach()
        data = self.data
        if data.balance == "weights" or (data.balance == "sampling" and self.is_solved):
            counts = torch.from_numpy(data.class_counts)
            self.class_weights.copy_(counts.sum() / (counts.count_nonzero() * counts.clamp(min=1)))
        if data.balance != "none" and isinstance(classes := self.spec.target, Classes) and classes.shares:
            # The loss sees logits for even classes, so the net's own are those for the real shares.
            self.class_offsets.copy_(-classes.log_shares)
        if self.asked_monitor in ("roc_auc", "average_precision") and not self._can_rank:
            raise LadleError(f"task.monitor={self.monitor} needs exactly two classes, both in the validation split.")

    def augmented_pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.augment.mix(*super().augmented_pair(batch), len(self.spec.classes))

    def item_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self._tag_losses(outputs, targets) if self.has_tags else self._class_losses(outputs, targets)

    def _class_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        weights = targets @ self.class_weights if targets.ndim == 2 else self.class_weights[targets]
        logits = logits + self.class_offsets
        return weights * F.cross_entropy(logits, targets, label_smoothing=self.label_smoothing, reduction="none")

    def _tag_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothed = targets * (1 - self.label_smoothing) + self.label_smoothing / 2
        return F.binary_cross_entropy_with_logits(logits.float(), smoothed, reduction="none").mean(dim=1)

    def pictures(self) -> list[Figure]:
        rows, logits = self.sample_predictions()
        return [answers_table("answers", "Answers", logits, self.data.dataset, rows)]

    def scores(self, outputs: Batch) -> Scores:
        return scores_of(self.spec.target, outputs["output"], outputs["target"], self.weights_of(outputs))
