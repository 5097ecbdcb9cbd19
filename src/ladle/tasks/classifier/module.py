"""Train a classifier."""

import torch
from torch import Tensor

from ladle.core.data import TaskData
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.core.supervised.loss import mean_loss
from ladle.data import Spec
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.nets.heads import HeadedNet
from ladle.report import Figure
from ladle.settings import Fraction, Section, Share, defaults
from ladle.tasks.classifier.data import ClassifierData
from ladle.tasks.classifier.figures import answers_table
from ladle.tasks.classifier.loss import CrossEntropy, monitors_of, with_goal
from ladle.tasks.classifier.scores import scores_of
from ladle.tensors import Batch

DEFAULTS = defaults("task/classifier")["task"]


class ClassifierModule(TaskModule):
    """Train an encoder with a linear head on the cross-entropy of classes or tags."""

    build_net = staticmethod(HeadedNet)
    mixes = takes_features = True
    net: HeadedNet
    data: ClassifierData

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
        self.spec, self.monitors = with_goal(self.spec, min_recall, min_precision), monitors_of(self.spec)
        self.net = self.build_net(self.spec, net or usual_net(self.spec))
        self.cross_entropy, self.label_smoothing = CrossEntropy(self.spec), label_smoothing

    def attach(self, data: TaskData) -> None:
        super().attach(data)
        self.data.fit_statistics(self.net)
        self.cross_entropy.balance(self.data, can_sample=True)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        if "features" not in batch:  # A frozen encoder's cached features cannot be augmented.
            inputs, targets = self.augment.mix(self.augmented(batch["input"]), batch["target"], len(self.spec.classes))
            batch = batch | {"input": inputs, "target": targets}
        logits = self.net.of_members(batch)
        loss = mean_loss(self.item_losses, logits, batch["target"], batch.get("sample_weight"))
        seen = batch["features" if "features" in batch else "input"]
        return {"loss": loss, "input": seen, "output": logits.mean(dim=1), "target": batch["target"]}

    def item_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.cross_entropy(logits, targets, self.label_smoothing)

    def outputs(self, batch: Batch) -> Batch:
        return {"output": self.net.of_batch(batch)}

    def scores(self, outputs: Batch) -> Scores:
        rows = outputs["index"].numpy()
        weights = self.data.dataset.weights(rows) if hasattr(self, "data") else torch.ones(len(rows))
        return scores_of(self.spec.target, outputs["output"], outputs["target"], weights)

    def pictures(self) -> list[Figure]:
        rows = self.data.dataset.sample("val", 16)
        outputs = self.net.of_batch(self.data.gather_for_fit(rows)).float().cpu()
        return [answers_table("answers", "Answers", outputs, self.data.dataset, rows)]


class ClassifierDataModule(ClassifierData, TaskDataModule):
    """Serve items with a class or with tags."""
