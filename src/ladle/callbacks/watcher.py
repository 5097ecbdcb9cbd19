"""The base of the callbacks that look at a training without changing it."""

import time
from pathlib import Path

import pytorch_lightning as pl
import torch

from ladle.callbacks import epoch_length, is_last_step, step_values, steps_done
from ladle.errors import unknown
from ladle.interval import Interval
from ladle.loggers import Loggers


class Watcher(pl.Callback):
    """Call `look` on rank 0, as often as `every` says and after the last step. With `every` None it is off.

    Without `loggers`, what it shows goes to the Trainer's root folder.
    """

    def __init__(self, loggers: Loggers | None, name: str, every: str | None) -> None:
        self.name, self._loggers = name, loggers
        self.every = None if every is None else Interval.parse(f"callbacks.{name}.every", every, clock=True)
        self._looked_at = time.monotonic()

    def look(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object) -> None:
        raise NotImplementedError

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.loggers = self._loggers or Loggers(Path(trainer.default_root_dir))
        self._looked_at = time.monotonic()

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, *_: object) -> None:
        if self.every is None or not trainer.is_global_zero:
            return
        step, waited = steps_done(trainer), time.monotonic() - self._looked_at
        if is_last_step(trainer) or self.every.due(step, epoch_length(trainer), waited):
            with torch.no_grad():
                self.look(trainer, module, outputs)
            self._looked_at = time.monotonic()

    def returned(self, outputs: object, key: str) -> torch.Tensor:
        if key not in (values := step_values(outputs)):
            raise unknown(f"callbacks.{self.name}.keys entry", key, values)
        return values[key]
