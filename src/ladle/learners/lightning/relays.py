"""Wrap a run's loggers as Lightning's, so that `self.log` reaches them and `self.logger` has the expected type."""

from collections.abc import Callable, Mapping
from functools import partial

import pytorch_lightning as pl
from pytorch_lightning import loggers as stock

from ladle.loggers import Loggers
from ladle.loggers.base import Logger
from ladle.loggers.own import OwnLogger
from ladle.loggers.tensorboard import TensorBoardLogger
from ladle.loggers.wandb import WandbLogger


class Relay(stock.Logger):
    """Pass what Lightning logs on to one dashboard, or without one to the history."""

    name, version = "ladle", ""

    def __init__(self, loggers: Loggers, to: Logger | None, steps: Callable[[], int], **arguments: object) -> None:
        super().__init__(**arguments)
        self.loggers, self.to, self.steps = loggers, to, steps

    @property
    def save_dir(self) -> str:
        return str(self.loggers.folder)

    @property
    def experiment(self) -> object:
        return getattr(self.to, "experiment", None)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Log at Ladle's step, since Lightning's is one behind. Drop `epoch`, which Ladle's rows already have."""
        values = self.loggers.named({name: value for name, value in metrics.items() if name != "epoch"})
        if values and self.to is None:
            self.loggers.history.add(self.steps(), values)
        elif values:
            self.loggers.send(lambda logger: logger.scalars(self.steps(), values), self.to)

    def log_hyperparams(self, *_: object, **__: object) -> None:
        """Do nothing, since the run has already sent its whole config."""

    def save(self) -> None:
        """Do nothing, since the run saves and closes its loggers itself."""

    def finalize(self, status: str) -> None:
        """Leave the logger open, since the run still has its test to log."""


class WandbRelay(Relay, stock.WandbLogger):
    pass


class TensorBoardRelay(Relay, stock.TensorBoardLogger):
    @property
    def log_dir(self) -> str:
        return str(self.loggers.folder / "tensorboard")


def connect(trainer: pl.Trainer, loggers: Loggers) -> None:
    """Make the run's loggers the Trainer's. The first of them is a module's `self.logger`."""

    def relay(to: Logger | None) -> stock.Logger:
        if isinstance(to, OwnLogger):
            return to.wrapped
        kinds = {WandbLogger: WandbRelay, TensorBoardLogger: TensorBoardRelay}
        kind = partial(kinds[type(to)], save_dir=loggers.folder) if to else Relay
        return kind(loggers, to, lambda: trainer.global_step)

    trainer.loggers = [*map(relay, loggers.dashboards), relay(None)]
    loggers.on_drop = partial(connect, trainer, loggers)  # Otherwise Lightning would call a failed logger again.
