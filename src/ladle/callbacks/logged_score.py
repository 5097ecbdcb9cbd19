"""Follow a score that a module logs under a name of its own."""

import math
import re

import pytorch_lightning as pl

from ladle.callbacks import is_fitting, steps_done
from ladle.callbacks.best_score import BestScore
from ladle.console import log
from ladle.distributed import world
from ladle.errors import Diverged, LadleError, listed

VALIDATION_LOSS = re.compile(
    r"(val(id(ation)?)?[\W_]loss|loss[\W_]val(id(ation)?)?)(/dataloader_idx_0)?", re.IGNORECASE
)


def validation_loss(names: list[str]) -> str:
    """Return the name that stands for the validation loss, or an empty one."""
    return next(filter(VALIDATION_LOSS.fullmatch, names), "")


class LoggedScore(BestScore):
    """Record all logged numbers after each validation, or after each epoch if there is none.

    With `monitor` empty, the best step is that of the least validation loss, or else the latest.
    """

    @property
    def key(self) -> str:
        return self.monitor

    def on_fit_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """The module need not say what to monitor."""

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        """Have the last step validated, which could otherwise never be the best."""
        if is_cut_short := 0 < trainer.max_steps <= trainer.global_step:
            trainer.should_stop = True  # Lightning validates before it stops for this.
        if is_cut_short or (trainer.current_epoch + 1 == trainer.max_epochs and trainer.is_last_batch):
            trainer.check_val_every_n_epoch = trainer.check_val_every_n_epoch and 1

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if is_fitting(trainer):
            self._record(trainer)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not trainer.enable_validation:
            self._record(trainer)

    def _record(self, trainer: pl.Trainer) -> None:
        own = {name: float(value) for name, value in trainer.callback_metrics.items()}
        scores, step = world.all_gather(own)[0], steps_done(trainer)  # All ranks must decide alike.
        self.monitor = self.monitor or validation_loss(list(scores))
        if not self.monitor:
            if trainer.enable_validation and not self.standing.latest:
                log.info(
                    f"No validation loss is logged, so the last step is kept. task.monitor takes {listed(scores)}."
                )
            self.standing.latest = scores
        elif self.monitor not in scores:
            raise LadleError(f"task.monitor is {self.monitor}, and the module has logged only: {listed(scores, 16)}.")
        elif not math.isfinite(scores[self.monitor]):
            raise Diverged(f"Training diverged: {self.monitor} is {scores[self.monitor]} at step {step:,}.")
        else:
            self.standing.record(step, scores, self.monitor, self.sign)
