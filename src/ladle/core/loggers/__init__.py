"""Where what a run shows goes: always to its own folder, and on request to wandb and TensorBoard."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger as LightningLogger

from ladle.console import log
from ladle.core.loggers.base import Logger
from ladle.core.loggers.history import History
from ladle.core.loggers.local import LocalLogger
from ladle.core.loggers.own import OwnLogger
from ladle.core.loggers.tensorboard import TensorBoardLogger
from ladle.core.loggers.wandb import WandbLogger
from ladle.errors import unknown
from ladle.files import optional_write
from ladle.settings import Section, build
from ladle.user_code import TARGET

DASHBOARDS: dict[str, Callable[..., Logger]] = {"wandb": WandbLogger, "tensorboard": TensorBoardLogger}


class Loggers:
    """Sends to each logger. A dashboard that fails is dropped with a warning, because training matters more."""

    def __init__(self, folder: Path, dashboards: Iterable[Logger] = ()) -> None:
        self.folder, self.local, self.history = folder, LocalLogger(folder), History(folder)
        self._dashboards = list(dashboards)
        self._trainer: Trainer | None = None

    @classmethod
    def of(cls, section: Section, folder: Path) -> "Loggers":
        sections = {"own": section} if TARGET in section else section
        return cls(folder, [_dashboard(name, own, folder) for name, own in sections.items()])

    @property
    def for_lightning(self) -> list[LightningLogger]:
        """The Trainer's loggers. The first is a module's `self.logger`."""
        return [*(one.wrapped if isinstance(one, OwnLogger) else one for one in self._dashboards), self.history]

    def attach(self, trainer: Trainer) -> None:
        self._trainer = trainer
        for logger in (*self._dashboards, self.history):
            logger.clock = lambda: trainer.global_step

    def send(self, message: Callable[[Logger], object]) -> None:
        with optional_write():
            message(self.local)
        for dashboard in list(self._dashboards):
            try:
                message(dashboard)
            except Exception as error:
                log.warning(f"{type(dashboard).__name__} failed, and the run goes on without it: {error}")
                self._dashboards.remove(dashboard)
                if self._trainer is not None:  # Or Lightning would call it again at the end.
                    self._trainer.loggers = self.for_lightning


def _dashboard(name: str, section: Section, folder: Path) -> Logger:
    if isinstance(section, dict) and TARGET in section:
        return OwnLogger(section, f"logger.{name}", folder)
    if name not in DASHBOARDS:
        raise unknown("logger", name, DASHBOARDS)
    return build(DASHBOARDS[name], f"logger.{name}", section, folder)
