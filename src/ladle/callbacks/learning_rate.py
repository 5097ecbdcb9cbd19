"""Set the learning rate of each step from a schedule, which is a function of the step and so has no state to save."""

from typing import TYPE_CHECKING

import pytorch_lightning as pl

from ladle.callbacks import is_fitting
from ladle.callbacks.best_score import BestScore
from ladle.files import Json

if TYPE_CHECKING:
    from ladle.core.optim.schedule import Schedule


class LearningRate(pl.Callback):
    """Each of the optimizers' groups gets `lr` times the schedule's share, and times its own `lr_scale`, if any.

    The schedule runs from `first_step` to the end. A plateau schedule goes by `best`, which has to come before this.
    """

    def __init__(self, lr: float, schedule: "Schedule", best: BestScore, first_step: int = 0) -> None:
        self.peak, self.schedule, self.best, self.first_step = lr, schedule, best, first_step
        self.lr, self.factor = lr, 1.0  # The factor is what plateaus have cut the rate to.

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._total = int(trainer.estimated_stepping_batches) - self.first_step

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        step, groups = (
            trainer.global_step - self.first_step,
            [g for one in trainer.optimizers for g in one.param_groups],
        )
        # A run with no end has nothing to decay towards.
        share = self.schedule(step, self._total, int(trainer.num_training_batches)) if self._total > 0 else 1.0
        self.schedule.cycle_momentum(groups)
        self.lr = self.peak * share * self.factor
        for group in groups:
            group["lr"] = self.lr * group.get("lr_scale", 1)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if is_fitting(trainer):
            standing = self.best.standing
            self.factor = self.schedule.plateau_factor(self.factor, standing.stale, standing.history, self.best.sign)

    def state_dict(self) -> Json:
        return {"factor": self.factor}

    def load_state_dict(self, state: Json) -> None:
        self.factor = state["factor"]
