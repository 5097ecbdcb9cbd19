"""Train an embedding."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.core.data import TaskData
from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.data import Spec, Stream
from ladle.errors import LadleError
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.report import Figure
from ladle.settings import Section, defaults
from ladle.tasks.metric.data import MetricData
from ladle.tasks.metric.figures import pairs_table
from ladle.tasks.metric.losses import PairLoss, build_loss
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.verification.scores import MONITORS
from ladle.tensors import Batch

DEFAULTS = defaults("task/metric")["task"]
PER_IDENTITY = 4
LEAST_TO_FINE_TUNE = 100  # Training identities, for net.frozen=auto.


class MetricModule(TaskModule):
    """Train an embedding in which the items of an identity lie close. Without labels, two views of an item do."""

    build_net = staticmethod(MetricNet)
    monitors = MONITORS
    least_units = 2  # Batch norm needs two items, and a pair loss two identities.
    net: MetricNet
    data: MetricData

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        loss: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = DEFAULTS["monitor"],
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        net = net or usual_net(self.spec)
        if net.get("frozen") == "auto":
            few = bool(net.get("pretrained", True)) and 0 < len(self.spec.classes) < LEAST_TO_FINE_TUNE
            log.info(
                f"The backbone is {'frozen: few identities would overfit it' if few else 'trained with the head'}."
            )
            net = self.hparams["net"] = {**net, "frozen": few}
        self.net, self.takes_features = self.build_net(self.spec, net), bool(self.spec.classes)
        self.loss = build_loss(loss, len(self.spec.classes), self.net.embedding_size)
        if self.net.encoder.frozen and not self.net.project:
            raise LadleError("net.embedding_size=null leaves nothing to train behind a frozen encoder. Use auto.")
        has_threshold = self.net.onnx_preprocessing is not None and self.net.onnx_preprocessing.threshold is not None
        if not self.spec.classes and not has_threshold and not set(self.augment.active) - {"flip"}:
            raise LadleError("Unlabelled data needs augmentation to make its two views, such as augment=photos.")

    def attach(self, data: TaskData) -> None:
        super().attach(data)
        if isinstance(self.loss, PairLoss) and self.data.settings.per_identity == 1:
            raise LadleError("This loss compares the items of an identity, so data.per_identity has to be 2 or more.")

    @cached_property
    def main_stream(self) -> Stream:
        usual = PER_IDENTITY if isinstance(self.loss, PairLoss) else 1
        return self.data.stream_of(self.data.settings.per_identity or usual)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def losses(self, batch: Batch) -> Losses:
        who = batch["target"]
        if "features" in batch:
            embeddings = self.net.from_features(batch["features"])
        elif self.spec.classes:
            embeddings = self.net(self.augmented(batch["input"]))
        else:
            embeddings = self.net(self.augmented(torch.cat([batch["input"]] * 2)))
            who = torch.arange(len(who), device=self.device).repeat(2)
        with torch.autocast(self.device.type, enabled=False):  # Half precision is too coarse for margins.
            return {"loss": self.loss(embeddings, who), "output": embeddings, "target": who}

    def pictures(self) -> list[Figure]:
        """Show the hardest of a few validation pairs."""
        trial = self.data.trials["val"]
        pairs = trial.pairs.where(np.unique(np.linspace(0, len(trial.pairs.same) - 1, 32).astype(int)))
        a, b = (self.net(trial.data.inputs(trial.rows[at % len(trial.rows)], self.device)) for at in (pairs.a, pairs.b))
        similarity = (a * b).sum(dim=1).cpu().numpy()
        kinds = np.flatnonzero(pairs.same), np.flatnonzero(~pairs.same)
        hard = np.append(kinds[0][similarity[kinds[0]].argsort()[:4]], kinds[1][similarity[kinds[1]].argsort()[-4:]])
        return [pairs_table("hardest_pairs", "The hardest pairs", trial, pairs.where(hard), similarity[hard])]

    def outputs(self, batch: Batch) -> Batch:
        return {
            "embedding": self.net.from_features(batch["features"]) if "features" in batch else self.net(batch["input"])
        }

    def scores(self, outputs: Batch) -> Scores:
        trial, embeddings = self.data.trials["test" if self.trainer.testing else "val"], outputs["embedding"]
        if len(embeddings) != len(trial.rows):
            return {}  # Lightning's sanity check, or a limit on batches, leaves pairs incomplete.
        if trial.has_views:
            views = [self.net(view.to(self.device)).cpu() for view in trial.views()]
            embeddings = torch.cat([embeddings, *views])
        return trial.scores(embeddings)


class MetricDataModule(MetricData, TaskDataModule):
    """Serve items that are split by identity."""
