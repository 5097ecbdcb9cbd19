"""Wrap a run's loggers as Lightning's, so that `self.log` reaches them and `self.logger` has the expected type."""

from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType

import numpy as np
import pytorch_lightning as pl
import torch
from PIL import Image

from ladle.callbacks import steps_done
from ladle.distributed import world
from ladle.errors import LadleError
from ladle.lightning_packages import joined
from ladle.loggers import Loggers
from ladle.loggers.base import Logger
from ladle.loggers.own import OwnLogger
from ladle.loggers.wandb import WandbLogger


class Relay:
    """Pass what Lightning logs on to one dashboard, or without one to the history."""

    name, version = "ladle", ""

    def __init__(
        self, loggers: Loggers, to: Logger | None, steps: Callable[[], int], dropped: str, **arguments: object
    ) -> None:
        super().__init__(**arguments)
        self.loggers, self.to, self.steps, self.dropped = loggers, to, steps, dropped

    @property
    def save_dir(self) -> str:
        return str(self.loggers.folder)

    @property
    def experiment(self) -> object:
        return getattr(self.to, "experiment", None) if self.to else LocalWriter(self.loggers, self.steps)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Log at Ladle's step, since Lightning's is one behind."""
        values = self.loggers.named({name: value for name, value in metrics.items() if name != self.dropped})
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


class TensorBoardRelay(Relay):
    @property
    def log_dir(self) -> str:
        return str(self.loggers.folder / "tensorboard")


class LocalWriter:
    """Stand in for TensorBoard's writer, which modules expect by default, and put their images into `media/`."""

    def __init__(self, loggers: Loggers, steps: Callable[[], int]) -> None:
        self.loggers, self.steps = loggers, steps

    def add_image(self, tag: str, img_tensor: object, global_step: object = None, *, dataformats: str = "CHW") -> None:
        values = torch.as_tensor(img_tensor).detach().cpu()
        values = values.float().clamp(0, 1) * 255 if values.is_floating_point() else values
        pixels = np.einsum(f"{dataformats}->HW{'C' * ('C' in dataformats)}", values.byte().numpy()).squeeze()
        if world.is_rank_zero():
            self.loggers.local.image(self.steps(), tag, Image.fromarray(pixels))

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        raise LadleError(f"logger.experiment.{name} needs a dashboard. Add logger=tensorboard or logger=wandb.")


def connect(
    trainer: pl.Trainer, loggers: Loggers, package: ModuleType = pl, dropped: str = "epoch", step: int | None = None
) -> None:
    """Make the run's loggers the Trainer's, as classes of its `package`. The first is a module's `self.logger`.

    The number named `dropped` is not passed on, since the rows of Ladle's tasks have an epoch of their own.
    Everything is logged at the Trainer's step, unless a `step` is given.
    """

    def relay(to: Logger | None) -> pl.loggers.Logger:
        if isinstance(to, OwnLogger):
            return to.wrapped
        stock, given = package.loggers, (loggers, to, lambda: step or steps_done(trainer), dropped)
        if to is None:
            return joined(Relay, stock.Logger)(*given)
        is_wandb = isinstance(to, WandbLogger)
        kind = joined(Relay, stock.WandbLogger) if is_wandb else joined(TensorBoardRelay, stock.TensorBoardLogger)
        return kind(*given, save_dir=loggers.folder)

    trainer.loggers = [*map(relay, loggers.dashboards), relay(None)]
    # Otherwise Lightning would call a failed logger again.
    loggers.on_drop = partial(connect, trainer, loggers, package, dropped, step)
