"""Stop when validation no longer improves."""

import pytorch_lightning as pl

from ladle.callbacks import epoch_length, steps_done
from ladle.callbacks.best_score import BestScore
from ladle.console import log
from ladle.errors import counted
from ladle.settings import Count


class EarlyStopping(pl.Callback):
    """Stop after `patience` validations with no gain. It keeps no state, so a resume can change the patience."""

    def __init__(self, best: BestScore, *, patience: Count | None) -> None:
        self.best, self.patience = best, patience

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        # Lightning would remember an earlier wish to stop until `min_epochs`, and a resumed run would not.
        last_validated = (step := steps_done(trainer)) - step % (trainer.val_check_batch or 1)
        if self.patience is None or last_validated < (trainer.min_epochs or 0) * epoch_length(trainer):
            return
        if self.best.standing.stale >= self.patience:
            log.info(f"Stopping early: no gain in {self.best.key} for {counted(self.patience, 'validation')}.")
            trainer.should_stop = True

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.on_validation_end(trainer, module)  # A resumed run may have been about to stop.
