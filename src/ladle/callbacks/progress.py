"""Show how far training has come."""

import time
from typing import Any

import pytorch_lightning as pl

from ladle.console import Meter, log


class Progress(pl.Callback):
    """A bar with the rate and the time left, and a line for each validation. It also keeps the training time."""

    def __init__(self) -> None:
        self._meter: Meter | None = None
        self._seconds_before, self._start = 0.0, time.monotonic()

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._start = time.monotonic()
        self._meter = Meter("Training", int(trainer.estimated_stepping_batches), "steps", trainer.global_step)

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self._meter:
            self._meter.advance()

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        if self._meter:
            step, standing = trainer.global_step, module.standing
            epoch = f"{step / trainer.num_training_batches:.1f}".removesuffix(".0")
            score = f"val/{module.monitor} {standing.latest[module.monitor]:.4g}"
            log.info(f"Epoch {epoch}, step {step:,}/{self._meter.total:,}: {score}" + " (best)" * (not standing.stale))

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        if self._meter:
            self._meter.close()

    def on_exception(self, trainer: pl.Trainer, module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, module)

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self._seconds_before + time.monotonic() - self._start}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seconds_before = state["seconds"]
