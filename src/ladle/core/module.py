"""The base of every task's LightningModule: what a task fills in, and how validation turns into scores."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from pytorch_lightning.utilities.types import STEP_OUTPUT
from torch import Tensor

from ladle.console import log
from ladle.core.best import BestTracker
from ladle.core.datamodule import TaskDataModule
from ladle.core.extras import ExtraLosses, ExtraMetrics, Extras
from ladle.core.loggers.history import History
from ladle.core.optim import LbfgsOptim, OwnOptim
from ladle.core.optim.own_schedule import OwnSchedule
from ladle.core.optimizing import Losses, OptimizingModule
from ladle.core.ramps import Ramps
from ladle.core.seeding import reseed
from ladle.data import Array, Spec, Stream
from ladle.data.augment import Augment
from ladle.data.streams.batches import Batch, concatenated
from ladle.errors import LadleError, unknown
from ladle.evaluation.probe import Matrix
from ladle.files import FORMAT, Json
from ladle.inference import Model, Scores
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.nets.memory_format import use_channels_last
from ladle.nets.own import take_side_outputs
from ladle.report import Figure
from ladle.settings import Section

Checkpoint = dict[str, Any]


class TaskModule(OptimizingModule, ABC):
    """A subclass builds `net`, and writes `training_step` in terms of `update`.

    Its constructor takes the spec, then config sections by their names, then the `task` section as keyword-only
    arguments.
    """

    # The scores that can pick the best checkpoint, the default first: 1 where higher is better, -1 where lower is.
    monitors: dict[str, int]
    least_units: ClassVar[int] = 1  # How many of the stream's units a micro-batch needs.
    mixes: ClassVar[bool] = False  # Whether the task can use mixup and cutmix.
    optimizes: ClassVar[bool] = True  # If not, it fits in some other way, and counts its own steps.
    scored_keys: ClassVar[tuple[str, ...]] = ("target", "index")  # Of a batch, for `scores` beside the outputs.
    net: Net
    data: TaskDataModule  # From `attach`. With plain DataLoaders there is none.
    spread: Tensor

    def __init__(
        self,
        spec: Spec | Section,
        optim: Section | None,
        schedule: Section | None,
        augment: Section | None,
        seed: int,
        monitor: str,
    ) -> None:
        super().__init__(optim, schedule, seed)
        self.spec = spec if isinstance(spec, Spec) else Spec.from_json(spec)
        self.save_hyperparameters(ignore="members", logger=False)
        self.hparams.update(_plain({**self.hparams, "spec": self.spec.to_json()}))
        self.augment = Augment.read(augment)
        self.augment.check(self.spec.codec)
        if (self.augment.mixup or self.augment.cutmix) and not self.mixes:
            raise LadleError("augment.mixup and augment.cutmix are for classifiers. Set both to 0.")
        self.asked_monitor = None if monitor == "auto" else monitor.removeprefix("val/")
        self.ramped: dict[str, float] = {}
        self._outputs: list[Batch] = []
        self._add(Extras())
        self.register_buffer("spread", self.spec.codec.spread(), persistent=False)
        reseed(self.device, seed)  # For the first weights.

    def attach(self, data: TaskDataModule, extras: Extras | None = None) -> None:
        """Join a run. This is no part of the constructor, whose arguments are public and are saved in checkpoints."""
        self.data = data
        if extras is not None:
            self._add(extras)
        self.on_attach()
        self._check_settings()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A copy, such as a callback's average of the weights, shares the data."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        if self.is_attached:
            memo |= {id(self.data): self.data, id(self.data.dataset): self.data.dataset}
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def _add(self, extras: Extras) -> None:
        if taken := self.monitors.keys() & extras.metrics.keys():
            raise LadleError(f"The task has its own score named {min(taken)}. Give metrics.{min(taken)} another name.")
        self.own_losses = ExtraLosses(extras.losses, extras.teacher)  # Checkpoints know its weights by this name.
        self.extra_metrics = ExtraMetrics(extras.metrics)
        self.monitors = self.monitors | self.extra_metrics.signs
        self.ramps, self.start_epoch = Ramps(extras.ramps, self, self.own_losses), extras.start_epoch

    @abstractmethod
    def outputs(self, batch: Batch) -> Batch:
        """What `scores` needs to know about each item of a validation or test batch."""

    @abstractmethod
    def scores(self, outputs: Batch) -> Scores:
        """The scores of a whole split, from its outputs, their `target` and their `index`, all on the CPU."""

    def values(self, batch: Batch) -> Batch:
        """What the user's metrics can name, beside the batch's own keys."""
        return {"output": self.net(batch["input"])}

    def on_attach(self) -> None:
        """Take what the task needs from `data`, and raise if the two do not suit each other."""

    def on_net_loaded(self) -> None:
        """`net` has been given other first weights."""

    def cache_features(self, device: torch.device) -> None:
        """Have `data` serve a frozen encoder's features, if the task can train on those."""

    def probe_score(self, matrices: list[Matrix], rows: Array) -> float:
        """How well some features of these items would serve the task, up to 1. A recipe's candidates need it."""
        raise LadleError("This task cannot try candidates. Remove them from the recipe.")

    def refit(self) -> Json:
        """Train on the validation items too, once nothing more is chosen by them. Returns entries for the results."""
        return {}

    def evidence(self, monitor: str) -> float:
        """Return on how many independent validation items a score rests."""
        return self.data.dataset.independent(self.data.dataset.rows("val"))

    def loss_against_constant(self, model: Model) -> float:
        """Return the model's loss on training items, as a multiple of a constant answer's, or 0 if there is none."""
        return 0

    def pictures(self) -> Sequence[Figure]:
        """What the `Tiles` callback shows. It is called in eval mode, and has to be quick."""
        return []

    def compilable(self) -> list[torch.nn.Module]:
        """The parts that `trainer.compile` compiles."""
        return [self.net.get_submodule("encoder")]

    @property
    def is_attached(self) -> bool:
        return "data" in vars(self)

    @property
    def is_solved(self) -> bool:
        """By `optim=lbfgs`, and not trained by gradient descent."""
        return isinstance(self.optim, LbfgsOptim)

    @property
    def can_be_solved(self) -> bool:
        return False

    @property
    def default_monitor(self) -> str:
        return next(iter(self.monitors))

    @property
    def monitor(self) -> str:
        return self.asked_monitor or self.default_monitor

    @property
    def main_stream(self) -> Stream:
        return self.data.main_stream

    @property
    def extra_streams(self) -> Mapping[str, Stream]:
        return self.data.extra_streams

    @property
    def leader(self) -> "TaskModule":
        """The module whose net is the run's model."""
        return self

    def _check_settings(self) -> None:
        if self.monitor not in self.monitors:
            raise unknown("task.monitor", self.monitor, self.monitors)
        if self.is_solved and not self.can_be_solved:
            raise LadleError(
                "optim=lbfgs solves the head of a frozen encoder, in a classifier or a regressor with a Ladle "
                "DataModule, and with no teacher or losses of your own. Use optim=adamw."
            )
        if self.is_solved and isinstance(self.schedule, OwnSchedule):
            raise LadleError("optim=lbfgs has no learning rate to schedule. Drop the schedule, or use optim=adamw.")
        if self.groups.of and not any(weight.requires_grad for weight in self.parameters()):
            raise LadleError("optim.groups freezes every weight, so there is nothing to train.")
        if isinstance(self.optim, OwnOptim):
            self.configure_optimizers()  # If it refuses, then before anything is written.

    def augmented(self, inputs: Tensor) -> Tensor:
        return self.augment(inputs, self.spread)

    def use_cached_features(self, encoder: Encoder, device: torch.device) -> None:
        if encoder.frozen and not self.own_losses.is_plain:
            log.info(
                "The backbone is frozen, but runs on every step, because a teacher or your losses need the inputs."
            )
        elif encoder.frozen and self.is_attached:
            off = ", and random augmentation is off" if self.augment.active else ""
            log.info(f"The backbone is frozen, so its features are computed once{off}.")
            self.data.cache_features(encoder, device)

    def check_batches(self, stream: Stream, world_size: int) -> None:
        parts = world_size * self.optim.accumulate
        for one in (stream, *self.extra_streams.values()):
            if one.batch_size // one.unit < parts * self.least_units:
                raise LadleError(
                    f"A batch of {one.batch_size} items cannot be shared out in {parts} parts. "
                    "Raise data.batch_size, or lower trainer.devices or optim.accumulate."
                )

    # Training

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, TaskDataModule) and data is not vars(self).get("data"):
            self.attach(data)
        self._check_settings()
        use_channels_last(self, self.trainer.strategy.root_device)

    def on_fit_start(self) -> None:
        self.cache_features(self.trainer.strategy.root_device)

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.is_attached:
            self.check_batches(self._served_stream, self.trainer.world_size)

    @property
    def _served_stream(self) -> Stream:
        """In a plan, the members all get the plan's batches."""
        return cast(TaskModule, self.trainer.lightning_module).main_stream

    @property
    def _batch_unit(self) -> int:
        return self._served_stream.unit if self.is_attached else 1

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        step, total = self.global_step - self.first_step, self.total_steps - self.first_step
        self.ramped = self.ramps.move(step / (total - 1) if total > 1 else 1)
        super().on_train_batch_start(batch, batch_idx)

    def on_train_batch_end(self, outputs: STEP_OUTPUT, batch: Batch, batch_idx: int) -> None:
        has_bar = self.trainer.progress_bar_callback is not None
        has_loggers = bool(self.trainer.loggers) and not self._is_in_a_run
        if has_bar or has_loggers:  # Only where it is needed: `log` costs as much as a small step.
            numbers = {f"train/{name}": value for name, value in cast(Losses, outputs).items() if value.ndim == 0}
            self.log_dict(numbers, prog_bar=has_bar, logger=has_loggers, batch_size=1, sync_dist=True)

    @property
    def _is_in_a_run(self) -> bool:
        """And not under a plain Trainer. In a run, `Scalars` sends Ladle's own numbers, as means since the last row."""
        return any(isinstance(logger, History) for logger in self.trainer.loggers)

    # Validation and test

    def on_validation_start(self) -> None:
        reseed(self.device, self.seed, self.global_rank)
        self.ramps.move(1)  # So that scores from different steps can be compared.
        if self.trainer.world_size > 1:  # Each rank has gathered its own batch-norm statistics.
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        kept = {key: batch[key] for key in self.scored_keys}
        self._outputs.append(self.outputs(batch) | self._metric_arguments(batch) | kept)

    def _metric_arguments(self, batch: Batch) -> Batch:
        if not self.extra_metrics.by_name:
            return {}
        if "input" not in batch:  # It holds a frozen backbone's features.
            batch = self.data.gather(batch["index"].numpy(force=True))
        take_side_outputs(self)  # Discard those of an earlier batch.
        values = self.values(batch)
        return self.extra_metrics.arguments(batch | take_side_outputs(self) | values)

    @torch.no_grad()
    def test_extra_metrics(self) -> dict[str, float]:
        self.eval().cpu().ramps.move(1)
        reseed(self.device, self.seed, 0)
        batches = self.data.whole("test", self.device)
        return self.extra_metrics.scores(concatenated([self._metric_arguments(batch) for batch in batches]))

    def on_validation_epoch_end(self) -> None:
        scores = self._logged("val")
        if (
            self.trainer.state.fn == "fit" and not self.trainer.sanity_checking and scores
        ):  # A task may need the whole split.
            self.record(scores, self.monitor)

    def record(self, scores: Scores, monitor: str) -> None:
        self.best_tracker.record(self.global_step, scores, monitor, self.monitors[monitor])
        self.reduce_on_plateau(self.monitors[monitor])

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self._logged("test")

    def gathered_scores(self) -> Scores:
        outputs, self._outputs = concatenated(self._outputs), []
        if self.trainer.world_size > 1:
            outputs = {key: self.trainer.strategy.all_gather(value).flatten(0, 1) for key, value in outputs.items()}
        _, once = np.unique(outputs["index"].cpu(), return_index=True)
        outputs = {key: (v.float() if v.is_floating_point() else v).cpu()[once] for key, v in outputs.items()}
        # Every rank must take the same decisions.
        return self.trainer.strategy.broadcast(self.scores(outputs) | self.extra_metrics.scores(outputs))

    def _logged(self, split: str) -> Scores:
        scores = self.gathered_scores()
        numbers = {f"{split}/{name}": value for name, value in scores.items() if isinstance(value, float)}
        self.log_dict(numbers, logger=False if self._is_in_a_run else None)
        return scores

    # Checkpoints

    def frozen_weights(self) -> dict[str, Tensor]:
        """Those of frozen encoders. A run keeps them once, and leaves them out of its checkpoints."""
        frozen = ((path, part) for path, part in self.named_modules() if isinstance(part, Encoder) and part.frozen)
        return {key: value for path, part in frozen for key, value in part.state_dict(prefix=f"{path}.").items()}

    def trained_weights(self) -> dict[str, Tensor]:
        frozen = self.frozen_weights()
        return {key: value for key, value in self.state_dict().items() if key not in frozen}

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> tuple[list[str], list[str]]:
        return super().load_state_dict({**self.frozen_weights(), **state_dict}, strict, assign)

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoint.update(format=FORMAT, world_size=self.trainer.world_size, standing=asdict(self.best_tracker))

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.best_tracker = BestTracker(**copy.deepcopy(checkpoint["standing"]))


def _plain(value: object) -> Any:
    """Dicts and lists in place of config objects, which a weights-only load would refuse."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Sequence) and not isinstance(value, str) else value
