"""Show how far training has come."""

import time

import pytorch_lightning as pl

from ladle.console import Meter, log
from ladle.core import Checkpoint, Interval, Losses, TaskModule


class Progress(pl.Callback):
    """A bar with the rate and the time left, and a line for each validation. It also keeps the training time.

    Where there is no terminal, the bar becomes a plain line as often as `every` says.
    """

    def __init__(self, *, every: str) -> None:
        self.every, self._written_at = Interval.parse("callbacks.progress.every", every, clock=True), time.monotonic()
        self._meter: Meter | None = None
        self._seconds_before, self._start = 0.0, time.monotonic()

    def on_train_start(self, trainer: pl.Trainer, module: TaskModule) -> None:
        self._start = self._written_at = time.monotonic()
        self._meter = Meter("Training", int(trainer.estimated_stepping_batches), "steps", trainer.global_step)

    def on_train_batch_end(self, trainer: pl.Trainer, module: TaskModule, outputs: Losses, *_: object) -> None:
        if self._meter:
            now = time.monotonic()
            due = self.every.due(trainer.global_step, int(trainer.num_training_batches), now - self._written_at)
            self._meter.advance(line_due=due)
            self._written_at = now if due else self._written_at

    def on_validation_end(self, trainer: pl.Trainer, module: TaskModule) -> None:
        if self._meter:
            step, tracker = trainer.global_step, module.best_tracker
            epoch = f"{step / trainer.num_training_batches:.1f}".removesuffix(".0")
            score = f"val/{module.monitor} {tracker.latest[module.monitor]:.4g}"
            log.info(f"Epoch {epoch}, step {step:,}/{self._meter.total:,}: {score}{'' if tracker.stale else ' (best)'}")

    def on_train_end(self, trainer: pl.Trainer, module: TaskModule) -> None:
        if self._meter:
            self._meter.close()

    def on_exception(self, trainer: pl.Trainer, module: TaskModule, exception: BaseException) -> None:
        self.on_train_end(trainer, module)

    def state_dict(self) -> Checkpoint:
        return {"seconds": self._seconds_before + time.monotonic() - self._start}

    def load_state_dict(self, state: Checkpoint) -> None:
        self._seconds_before = state["seconds"]
