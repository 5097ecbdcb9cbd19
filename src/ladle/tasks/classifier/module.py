"""Train a classifier."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core import SupervisedModule
from ladle.data import Batch, Spec, Tags
from ladle.errors import LadleError
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.nets.heads import HeadedNet
from ladle.report import Figure
from ladle.settings import Fraction, Section, defaults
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
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = HeadedNet(self.spec, net or usual_net(self.spec))
        self.label_smoothing, self.has_tags = label_smoothing, isinstance(self.spec.target, Tags)
        if self.has_tags:
            self.monitors = TAG_MONITORS
        self.register_buffer("class_weights", torch.ones(len(self.spec.classes)), persistent=False)

    @property
    def default_monitor(self) -> str:
        return "balanced_accuracy" if self.is_attached and self.data.is_imbalanced else super().default_monitor

    @property
    def scorer(self) -> ClassScorer | TagScorer:
        if self.has_tags:
            return TagScorer(self.data.dataset)
        return ClassScorer(self.data.dataset, self.data.is_imbalanced, self.data.balance != "none")

    def on_attach(self) -> None:
        super().on_attach()
        data = self.data
        if data.balance == "weights" or (data.balance == "sampling" and self.is_solved):
            counts = torch.from_numpy(data.class_counts)
            self.class_weights.copy_(counts.sum() / (counts.count_nonzero() * counts.clamp(min=1)))
        validated = set(data.dataset.labels[data.dataset.rows("val")]) or self.spec.classes
        if self.monitor == "roc_auc" and not len(self.spec.classes) == len(validated) == 2:
            raise LadleError("task.monitor=roc_auc needs exactly two classes, both in the validation split.")

    def augmented_pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.augment.mix(*super().augmented_pair(batch), len(self.spec.classes))

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self._tag_loss(outputs, targets) if self.has_tags else self._class_loss(outputs, targets)

    def _class_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        weights = targets @ self.class_weights if targets.ndim == 2 else self.class_weights[targets]
        return (
            weights * F.cross_entropy(logits, targets, label_smoothing=self.label_smoothing, reduction="none")
        ).mean()

    def _tag_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothed = targets * (1 - self.label_smoothing) + self.label_smoothing / 2
        return F.binary_cross_entropy_with_logits(logits.float(), smoothed)

    def pictures(self) -> list[Figure]:
        rows, logits = self.sample_predictions()
        return [answers_table("answers", "Answers", logits, self.data.dataset, rows)]

    def scores(self, outputs: Batch) -> Scores:
        return scores_of(self.spec.target, outputs["output"], outputs["target"])
