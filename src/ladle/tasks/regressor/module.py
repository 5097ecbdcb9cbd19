"""Train a regressor."""

import torch
from torch import Tensor

from ladle.core.data import TaskData
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.core.supervised.loss import mean_loss
from ladle.data import Spec, Values
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.report import Figure
from ladle.settings import Section, defaults
from ladle.tasks.regressor.data import RegressorData
from ladle.tasks.regressor.figures import predictions_table
from ladle.tasks.regressor.net import RegressorNet
from ladle.tasks.regressor.scores import MONITORS, regression_scores
from ladle.tensors import Batch

DEFAULTS = defaults("task/regressor")["task"]


class RegressorModule(TaskModule):
    """Train an encoder with a linear head to predict numbers."""

    build_net = staticmethod(RegressorNet)
    monitors = MONITORS
    takes_features = True
    data: RegressorData
    net: RegressorNet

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
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = self.build_net(self.spec, net or usual_net(self.spec))

    @property
    def target(self) -> Values:
        assert isinstance(self.spec.target, Values)
        return self.spec.target

    def attach(self, data: TaskData) -> None:
        super().attach(data)
        self.data.fit_statistics(self.net)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        if "features" not in batch:  # A frozen encoder's cached features cannot be augmented.
            batch = batch | {"input": self.augmented(batch["input"])}
        predictions = self.net.of_members(batch)
        loss = mean_loss(self.item_losses, predictions, batch["target"], batch.get("sample_weight"))
        seen = batch["features" if "features" in batch else "input"]
        return {"loss": loss, "input": seen, "output": predictions.mean(dim=1), "target": batch["target"]}

    def item_losses(self, predictions: Tensor, truth: Tensor) -> Tensor:
        return self.net.units.deviance(predictions, truth)

    def outputs(self, batch: Batch) -> Batch:
        return {"output": self.net.of_batch(batch)}

    def scores(self, outputs: Batch) -> Scores:
        rows = outputs["index"].numpy()
        weights = self.data.dataset.weights(rows) if hasattr(self, "data") else torch.ones(len(rows))
        return regression_scores(self.target, outputs["output"], outputs["target"], weights)

    def pictures(self) -> list[Figure]:
        rows = self.data.dataset.sample("val", 16)
        outputs = self.net.of_batch(self.data.gather_for_fit(rows)).float().cpu()
        return [predictions_table("answers", "Answers", self.target, outputs, self.data.dataset, rows)]


class RegressorDataModule(RegressorData, TaskDataModule):
    """Serve items whose labels are numbers."""
