"""The anomaly task under a plain Trainer. A run does without it, and without Lightning."""

import math

import pytorch_lightning as pl

from ladle.callbacks.lightning_internals import count_step
from ladle.core.datamodule import TaskDataModule
from ladle.data import Spec
from ladle.evaluation.alarms import alarm_scores
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.seeding import reseed
from ladle.settings import Count, Section, Share, defaults
from ladle.tasks.anomaly.data import AnomalyData
from ladle.tasks.anomaly.learner import Memories
from ladle.tasks.anomaly.net import AnomalyNet
from ladle.tensors import Batch
from ladle.tensors.batches import concatenated

DEFAULTS = defaults("task/anomaly")["task"]


class AnomalyModule(pl.LightningModule):
    """Fill a memory with the features of good items. It has no optimizer, and so trains on one device."""

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        false_alarm_rate: Share = DEFAULTS["false_alarm_rate"],
        memory_size: Count = DEFAULTS["memory_size"],
    ) -> None:
        super().__init__()
        self.spec, self.seed = spec if isinstance(spec, Spec) else Spec.from_json(spec), seed
        self.save_hyperparameters(logger=False)
        self.hparams["spec"], self.automatic_optimization = self.spec.to_json(), False
        reseed(self.device, seed)
        sizes: Section = {"false_alarm_rate": false_alarm_rate, "memory_size": memory_size}
        self.memories = Memories(self.spec, net or usual_net(self.spec), augment, **sizes)
        self._outputs: list[Batch] = []
        self.val_scores: Scores = {}

    @property
    def net(self) -> AnomalyNet:
        return self.memories.net

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        reseed(self.device, self.seed, self.global_step, self.global_rank)
        self.memories.remember(batch)
        count_step(self.trainer)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._outputs.append(self.memories(batch) | {"target": batch["target"]})

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        self.val_scores, self._outputs = self.memories.thresholds(concatenated(self._outputs)), []
        self.log_dict({f"val/{name}": value for name, value in self.val_scores.items()})

    def on_test_epoch_end(self) -> None:
        outputs, self._outputs = concatenated(self._outputs), []
        threshold = self.val_scores.get("threshold", math.inf)
        scores = alarm_scores(outputs["output"].cpu(), outputs["target"].bool().numpy(force=True), threshold)
        self.log_dict({f"test/{name}": value for name, value in scores.items()})


class AnomalyDataModule(AnomalyData, TaskDataModule):
    """Serve the tiles of good items for training, and of defects too for the test."""
