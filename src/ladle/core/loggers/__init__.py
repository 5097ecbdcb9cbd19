"""Where what a run shows goes: always to its own folder, and on request to wandb and TensorBoard."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ladle.console import log
from ladle.core.loggers.base import Logger
from ladle.core.loggers.local import LocalLogger
from ladle.core.loggers.tensorboard import TensorBoardLogger
from ladle.core.loggers.wandb import WandbLogger
from ladle.errors import unknown
from ladle.settings import Section, build

DASHBOARDS: dict[str, Callable[..., Logger]] = {"wandb": WandbLogger, "tensorboard": TensorBoardLogger}


class Loggers:
    """Sends to each logger. A dashboard that fails is dropped with a warning, because training matters more."""

    def __init__(self, folder: Path, dashboards: Iterable[Logger] = ()) -> None:
        self.folder, self.local, self._dashboards = folder, LocalLogger(folder), list(dashboards)

    @classmethod
    def of(cls, section: Section, folder: Path) -> "Loggers":
        if unexpected := section.keys() - DASHBOARDS:
            raise unknown("logger", min(unexpected), DASHBOARDS)
        return cls(folder, [build(DASHBOARDS[name], f"logger.{name}", own, folder) for name, own in section.items()])

    def send(self, message: Callable[[Logger], object]) -> None:
        message(self.local)
        for dashboard in list(self._dashboards):
            try:
                message(dashboard)
            except Exception as error:
                log.warning(f"{type(dashboard).__name__} failed, and the run goes on without it: {error}")
                self._dashboards.remove(dashboard)
