"""What a training step is, in every task: the learning rate, the micro-batches, their seeds, and the update."""

import contextlib
from collections.abc import Callable
from functools import cached_property

import pytorch_lightning as pl
import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from pytorch_lightning.strategies import ParallelStrategy
from torch import Tensor
from torch.optim import Optimizer

from ladle.core.best import BestTracker
from ladle.core.extras import ExtraLosses
from ladle.core.optim import read_optim
from ladle.core.optim.groups import Groups
from ladle.core.optim.own_schedule import OwnSchedule
from ladle.core.optim.schedule import read_schedule
from ladle.core.seeding import reseed
from ladle.data.streams.batches import Batch, in_parts
from ladle.nets.own import take_side_outputs
from ladle.settings import Section
from ladle.user_code import TARGET

Losses = dict[str, Tensor]  # `loss` is minimised. Every number is logged, and callbacks can show the rest by its key.


class OptimizingModule(pl.LightningModule):
    """Optimization is manual, so that a step means the same with one optimizer or two."""

    own_losses: ExtraLosses
    start_epoch: int  # Of a plan's member.

    def __init__(self, optim: Section | None, schedule: Section | None, seed: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.optim, self.seed = read_optim(optim), seed
        self.schedule = (
            OwnSchedule(schedule, self.optim.lr) if schedule and TARGET in schedule else read_schedule(schedule)
        )
        self.lr, self.total_steps, self.best_tracker = self.optim.lr, -1, BestTracker()

    @cached_property
    def groups(self) -> Groups:
        return Groups(self, self.optim.groups or {})

    @property
    def _is_member(self) -> bool:
        """Whether the Trainer trains a plan, of which this module is one member."""
        return self.trainer.lightning_module is not self

    @property
    def _batch_unit(self) -> int:
        """How many neighbours in a batch belong together, so that no micro-batch parts them."""
        return 1

    @property
    def first_step(self) -> int:
        return self.start_epoch * int(self.trainer.num_training_batches) if self.start_epoch else 0

    @property
    def _epoch(self) -> int:
        return int(self.global_step // self.trainer.num_training_batches)

    def configure_optimizers(self) -> Optimizer | list[Optimizer]:
        return self.optim.create(self, self.groups)

    def own_optimizers(self) -> list[LightningOptimizer]:
        """The Trainer's, or in a plan those of this member."""
        found = self.optimizers()
        optimizers = found if isinstance(found, list) else [found]
        if not self._is_member:
            return optimizers
        weights = set(self.parameters())
        return [one for one in optimizers if one.optimizer.param_groups[0]["params"][0] in weights]

    def on_train_start(self) -> None:
        self.total_steps = int(self.trainer.estimated_stepping_batches)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.groups.hold_statistics(self._epoch)
        self.set_learning_rate()

    def set_learning_rate(self) -> None:
        step, total = self.global_step - self.first_step, self.total_steps - self.first_step
        groups = [group for optimizer in self.own_optimizers() for group in optimizer.optimizer.param_groups]
        if total <= 0:  # A run with no end (-1 steps) has nothing to decay towards.
            share = 1.0
        elif isinstance(self.schedule, OwnSchedule):
            share = self.schedule(step, total, int(self.trainer.num_training_batches))
            self.schedule.cycle_momentum(groups)
        else:
            share = self.schedule(step, total)
        self.lr = self.optim.lr * share * self.best_tracker.plateau_factor
        for group in groups:
            group["lr"] = self.lr * group["lr_scale"]

    def reduce_on_plateau(self, sign: int) -> None:
        """After a validation has been recorded. `sign` is 1 if a higher score is better, and else -1."""
        tracker = self.best_tracker
        if isinstance(self.schedule, OwnSchedule):
            tracker.plateau_factor = self.schedule.plateau_factor(tracker.history, sign)
        else:
            tracker.plateau_factor *= self.schedule.cut(tracker.stale)

    def update(self, losses_of: Callable[[Batch], Losses], batch: Batch, optimizer: int = 0, turn: int = 0) -> Losses:
        """Update one optimizer's weights from a batch, taken in `optim.accumulate` parts. Returns the mean losses.

        Of anything that is not a single number, it returns the last part's.
        Only optimizer 0 counts as a step. `turn` tells the updates of one step apart, for their random draws.
        """
        stepper = self.own_optimizers()[optimizer]
        stepper.zero_grad()
        parts, means = in_parts(batch, self.optim.accumulate, self._batch_unit), dict[str, Tensor]()
        for number, part in enumerate(parts):
            reseed(self.device, self.seed, self.global_step, turn, number, self.global_rank)
            share = len(part["target"]) / len(batch["target"])
            with self._sharing_gradients(number == len(parts) - 1):
                losses = losses_of(part)
                if optimizer == 0 and not self.own_losses.is_plain:
                    losses |= self.own_losses(part | take_side_outputs(self) | losses)
                if share < 1:
                    losses = {name: value if value.ndim else value * share for name, value in losses.items()}
                self.manual_backward(losses["loss"])
            for name, value in losses.items():
                means[name] = means[name] + value.detach() if name in means and not value.ndim else value.detach()
        if optimizer == 0 and not self._is_member:
            stepper.step()
        else:
            self.trainer.strategy.optimizer_step(stepper.optimizer, lambda: None)
        return means

    def _sharing_gradients(self, now: bool) -> contextlib.AbstractContextManager[object]:
        strategy = self.trainer.strategy
        if now or not isinstance(strategy, ParallelStrategy):
            return contextlib.nullcontext()
        return strategy.block_backward_sync()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        self.groups.hold_weights(self._epoch)
        if self.optim.clip is not None:  # By this hook, fp16 gradients have been unscaled.
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            torch.nn.utils.clip_grad_norm_(weights, self.optim.clip)
