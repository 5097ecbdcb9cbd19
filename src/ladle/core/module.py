"""The base of every task's LightningModule."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.strategies import ParallelStrategy
from pytorch_lightning.utilities.types import STEP_OUTPUT
from torch import Tensor, nn
from torch.optim import Optimizer

from ladle import tensors
from ladle.augment import Augment
from ladle.callbacks import step_values
from ladle.callbacks.best_score import BestScore
from ladle.callbacks.learning_rate import LearningRate
from ladle.checkpoints import Checkpoint
from ladle.core.data import TaskData
from ladle.core.extras import ExtraLosses, ExtraMetrics
from ladle.core.optim import read_optim
from ladle.core.optim.groups import Groups
from ladle.core.optim.own_schedule import OwnSchedule
from ladle.core.optim.schedule import read_schedule
from ladle.core.task import checked_monitor
from ladle.data import Spec
from ladle.errors import LadleError
from ladle.inference import Scores
from ladle.nets import Net
from ladle.nets.encoders import frozen_weights
from ladle.nets.memory_format import use_channels_last
from ladle.nets.own import take_side_outputs
from ladle.seeding import reseed
from ladle.settings import Section
from ladle.tensors.batches import Batch, concatenated, in_parts
from ladle.user_code import TARGET

N = TypeVar("N")
Losses = dict[str, Tensor]  # `loss` is minimised. Every number is logged, and callbacks can show the rest by its key.


class TaskModule(pl.LightningModule, ABC):
    """A subclass builds `net`, and writes `training_step` in terms of `update`, and `outputs` and `scores`.

    Its constructor takes the spec, then config sections by their names, then the keys of `task` as keyword-only
    arguments. Optimization is manual, so that a step means the same with one optimizer or with two.
    """

    # The scores that can pick the best checkpoint, the default first: 1 where higher is better, -1 where lower is.
    monitors: dict[str, int]
    least_units: ClassVar[int] = 1  # How many items, or runs of items that belong together, a micro-batch needs.
    mixes: ClassVar[bool] = False  # Whether the task can use mixup and cutmix.
    scored_keys: ClassVar[tuple[str, ...]] = ("target", "index")  # What `scores` gets from the batches themselves.
    net_base: ClassVar[type | None] = None  # A subclass's `build_net` may return any net of this class.
    takes_features = False  # Whether a frozen encoder's cached `features` can stand in for a batch's `input`.
    is_in_a_run = False  # A run brings its own callbacks, and does the logging.
    first_step = 0  # A plan's member may start later.
    net: Net
    data: TaskData  # It comes with `attach`. With plain DataLoaders there is none.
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
        super().__init__()
        self.automatic_optimization = False
        self.spec = spec if isinstance(spec, Spec) else Spec.from_json(spec)
        self.save_hyperparameters(logger=False)
        self.hparams.update(_plain({**self.hparams, "spec": self.spec.to_json()}))
        self.optim, self.seed, self.asked_monitor = read_optim(optim), seed, monitor
        self.schedule = (
            OwnSchedule(schedule, self.optim.lr) if schedule and TARGET in schedule else read_schedule(schedule)
        )
        self.augment = Augment.read(augment)
        self.augment.check(self.spec.codec)
        if (self.augment.mixup or self.augment.cutmix) and not self.mixes:
            raise LadleError("augment.mixup and augment.cutmix are for classifiers. Set both to 0.")
        self.own_losses, self.own_metrics = ExtraLosses({}), ExtraMetrics({})
        self.val_scores: Scores = {}
        self._outputs: list[Batch] = []
        self.register_buffer("spread", tensors.spread(self.spec.codec), persistent=False)
        reseed(self.device, seed)  # The initial weights then follow from the seed.

    # What a task fills in

    @abstractmethod
    def outputs(self, batch: Batch) -> Batch:
        """Return what `scores` needs to know about each item of a validation or test batch."""

    @abstractmethod
    def scores(self, outputs: Batch) -> Scores:
        """Score a whole split from its outputs, their `target` and their `index`, which are all on the CPU."""

    def values(self, batch: Batch) -> Batch:
        """Return the values that the user's metrics can name, beside the batch's own."""
        return {"output": self.net(batch["input"])}

    def attach(self, data: TaskData) -> None:
        """Take what the task needs from its data. The constructor cannot, since checkpoints keep its arguments."""
        self.data = data

    def checked(self, net: N) -> N:
        """Return what `build_net` has made, if it is of the class that the task needs."""
        if self.net_base and not isinstance(net, self.net_base):
            raise LadleError(
                f"build_net has to return a ladle.{self.net_base.__name__}, and not a {type(net).__name__}."
            )
        return net

    @property
    def monitor(self) -> str:
        """The validation score that picks the best checkpoint."""
        return checked_monitor(self.asked_monitor, self.monitors, getattr(self, "data", None))

    # Training

    def augmented(self, inputs: Tensor) -> Tensor:
        return self.augment(inputs, self.spread)

    def update(self, losses_of: Callable[[Batch], Losses], batch: Batch, optimizer: int = 0, turn: int = 0) -> Losses:
        """Take one optimizer step on the `loss` that `losses_of` returns for a batch, in `optim.accumulate` parts.

        It returns the mean of each number, and the last part's other tensors. Only optimizer 0 counts as a step and
        gets the user's losses. `turn` tells the updates of one step apart, so that their random draws differ.
        """
        found, strategy = self.optimizers(), self.trainer.strategy
        stepper = found[optimizer] if isinstance(found, list) else found
        stepper.zero_grad()
        unit = getattr(getattr(self.trainer.train_dataloader, "stream", None), "unit", 1)
        parts, means = in_parts(batch, self.optim.accumulate, unit), dict[str, Tensor]()
        for number, part in enumerate(parts):
            reseed(self.device, self.seed, self.global_step, turn, number, self.global_rank)
            share, is_last = len(part["target"]) / len(batch["target"]), number == len(parts) - 1
            can_wait = isinstance(strategy, ParallelStrategy) and not is_last
            with cast(ParallelStrategy, strategy).block_backward_sync() if can_wait else contextlib.nullcontext():
                losses = step_values(losses_of(part))
                if optimizer == 0 and not self.own_losses.is_plain:
                    losses |= self.own_losses(part | take_side_outputs(self) | losses)
                if share < 1:
                    losses = {name: value if value.ndim else value * share for name, value in losses.items()}
                self.manual_backward(losses["loss"])
            for name, value in losses.items():
                means[name] = means[name] + value.detach() if name in means and not value.ndim else value.detach()
        if optimizer == 0:
            stepper.step()
        else:
            strategy.optimizer_step(stepper.optimizer, lambda: None)
        return means

    @cached_property
    def groups(self) -> Groups:
        return Groups(self, self.optim.groups or {})

    def configure_optimizers(self) -> Optimizer | list[Optimizer]:
        return self.optim.create(self, self.groups)

    def configure_callbacks(self) -> list[pl.Callback]:
        return [] if self.is_in_a_run else [best := BestScore(), LearningRate(self.optim.lr, self.schedule, best)]

    def setup(self, stage: str) -> None:
        data, device = self.trainer.datamodule, self.trainer.strategy.root_device  # type: ignore[attr-defined]
        if isinstance(data, TaskData) and data is not getattr(self, "data", None):
            self.attach(data)
        use_channels_last(self, device)

    def on_fit_start(self) -> None:
        if self.takes_features and hasattr(self, "data"):
            encoder, device = self.net.get_submodule("encoder"), self.trainer.strategy.root_device
            self.data.use_features(encoder, device, self.augment.active, self.own_losses.is_plain)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.groups.start_epoch(int(self.global_step // self.trainer.num_training_batches))

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        self.groups.hold_weights()
        if self.optim.clip is not None:  # By this hook, fp16 gradients have been unscaled.
            nn.utils.clip_grad_norm_([w for group in optimizer.param_groups for w in group["params"]], self.optim.clip)

    def on_train_batch_end(self, outputs: STEP_OUTPUT, batch: Batch, batch_idx: int) -> None:
        has_bar = self.trainer.progress_bar_callback is not None
        has_loggers = bool(self.trainer.loggers) and not self.is_in_a_run
        if has_bar or has_loggers:  # Log only when needed, since `log` costs as much as a small step.
            numbers = {f"train/{name}": value for name, value in step_values(outputs).items() if value.ndim == 0}
            self.log_dict(numbers, prog_bar=has_bar, logger=has_loggers, batch_size=1, sync_dist=True)

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoint["state_dict"] = frozen_weights(self) | checkpoint["state_dict"]

    # Validation and test

    def on_validation_start(self) -> None:
        reseed(self.device, self.seed, self.global_rank)
        if self.trainer.world_size > 1:  # Each rank has gathered its own batch-norm statistics.
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        found = self.outputs(batch) | {key: batch[key] for key in self.scored_keys}
        if self.own_metrics.by_name:
            whole = batch if "input" in batch else self.data.gather(batch["index"].numpy(force=True))
            found |= self.own_metrics.arguments(self, self.values, whole)
        self._outputs.append(found)

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        self.val_scores = self._score_split("val")

    def on_test_epoch_end(self) -> None:
        self._score_split("test")

    def _score_split(self, split: str) -> Scores:
        """Score and log the outputs of all ranks. An item that came twice, to keep the ranks in step, counts once."""
        if not self._outputs:
            raise LadleError(
                "Your validation_step has to call super().validation_step(batch, batch_idx) for the scores."
            )
        outputs, self._outputs, strategy = concatenated(self._outputs), [], self.trainer.strategy
        if self.trainer.world_size > 1:
            outputs = {key: strategy.all_gather(value).flatten(0, 1) for key, value in outputs.items()}
        _, once = np.unique(outputs["index"].cpu(), return_index=True)
        outputs = {key: (v.float() if v.is_floating_point() else v).cpu()[once] for key, v in outputs.items()}
        scores = strategy.broadcast(self.scores(outputs) | self.own_metrics.scores(outputs))  # All must decide alike.
        numbers = {f"{split}/{name}": value for name, value in scores.items() if isinstance(value, float)}
        self.log_dict(numbers, logger=False if self.is_in_a_run else None)
        return scores


def _plain(value: object) -> Any:
    """Put dicts and lists in place of config objects, which a weights-only load would refuse."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Sequence) and not isinstance(value, str) else value
