"""Show how far training has come."""

import time

import pytorch_lightning as pl

from ladle.callbacks import epoch_length, planned_steps, steps_done
from ladle.callbacks.best_score import BestScore
from ladle.console import Meter, log
from ladle.interval import Interval


class Progress(pl.Callback):
    """Show a bar with the rate and the time left, and a line for each validation.

    Where there is no terminal, the bar becomes a plain line as often as `every` says. With `every` None it is off.
    """

    def __init__(self, best: BestScore, *, every: str | None) -> None:
        self.best, self._written_at = best, time.monotonic()
        self.every = None if every is None else Interval.parse("callbacks.progress.every", every, clock=True)
        self._meter: Meter | None = None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._written_at = time.monotonic()
        if self.every:
            self._meter = Meter("Training", planned_steps(trainer), "steps", steps_done(trainer))

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, *_: object) -> None:
        if self._meter and self.every:
            now = time.monotonic()
            due = self.every.due(steps_done(trainer), epoch_length(trainer), now - self._written_at)
            self._meter.advance(line_due=due)
            self._written_at = now if due else self._written_at

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        standing, step = self.best.standing, steps_done(trainer)
        if self._meter and self.best.monitor in standing.latest:
            epoch = f"{max(trainer.current_epoch, step / epoch_length(trainer)):.1f}".removesuffix(".0")
            score = f"{self.best.key} {standing.latest[self.best.monitor]:.4g}"
            log.info(f"Epoch {epoch}, step {self._meter.count}: {score}{'' if standing.stale else ' (best)'}")

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._meter:
            self._meter.close()

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        self.on_train_end(trainer, module)
