"""Train a classifier."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core import Losses, TaskModule
from ladle.data import Batch, Spec
from ladle.errors import LadleError
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.report import Figure
from ladle.settings import Fraction, Section, defaults
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.figures import answers_table
from ladle.tasks.classifier.net import ClassifierNet
from ladle.tasks.classifier.scores import classifier_scores

DEFAULTS = defaults("task/classifier")["task"]


class ClassifierModule(TaskModule):
    monitors = {"accuracy": 1, "balanced_accuracy": 1, "macro_f1": 1, "roc_auc": 1, "loss": -1}
    mixes = True
    net: ClassifierNet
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
        self.net = ClassifierNet(self.spec, net or usual_net(self.spec))
        self.label_smoothing = label_smoothing
        self.register_buffer("class_weights", torch.ones(len(self.spec.classes)), persistent=False)

    @property
    def default_monitor(self) -> str:
        return "balanced_accuracy" if self.is_attached and self.data.is_imbalanced else "accuracy"

    def on_attach(self) -> None:
        data = self.data
        if data.balance == "weights":
            counts = torch.from_numpy(data.class_counts)
            self.class_weights.copy_(counts.sum() / (counts.count_nonzero() * counts.clamp(min=1)))
        validated = set(data.dataset.targets[data.dataset.rows("val")])
        if self.monitor == "roc_auc" and not len(self.spec.classes) == len(validated) == 2:
            raise LadleError("task.monitor=roc_auc needs exactly two classes, both in the validation split.")

    def on_fit_start(self) -> None:
        self.use_cached_features(self.net.encoder)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        targets, weights = batch["target"], self.class_weights[batch["target"]]
        if "features" in batch:
            logits = self.net.head(inputs := batch["features"])
        else:
            inputs, targets = self.augment.mix(self.augmented(batch["input"]), targets, len(self.spec.classes))
            logits = self.net(inputs)
            if targets.ndim == 2:
                weights = targets @ self.class_weights
        losses = F.cross_entropy(logits, targets, label_smoothing=self.label_smoothing, reduction="none")
        return {"loss": (weights * losses).mean(), "input": inputs, "output": logits, "target": targets}

    def pictures(self) -> list[Figure]:
        data, rows = self.data.dataset, self.data.dataset.sample("val", 16)
        return [answers_table("answers", "Answers", self.net(data.inputs(rows, self.device)), data, rows)]

    def outputs(self, batch: Batch) -> Batch:
        return {"logits": self.net.head(batch["features"]) if "features" in batch else self.net(batch["input"])}

    def scores(self, outputs: Batch) -> Scores:
        return classifier_scores(outputs["logits"], outputs["target"], self.spec.classes)
