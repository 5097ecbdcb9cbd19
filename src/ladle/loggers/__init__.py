"""Where what a run shows goes: always to its own folder, and on request to wandb and TensorBoard."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

from ladle.console import log
from ladle.errors import unknown
from ladle.files import optional_write
from ladle.loggers.base import Logger
from ladle.loggers.history import History
from ladle.loggers.local import LocalLogger
from ladle.loggers.own import OwnLogger
from ladle.loggers.tensorboard import TensorBoardLogger
from ladle.loggers.wandb import WandbLogger
from ladle.report import Figure
from ladle.report.curves import read_history
from ladle.settings import Section, build
from ladle.user_code import TARGET

T = TypeVar("T")

DASHBOARDS: dict[str, Callable[..., Logger]] = {"wandb": WandbLogger, "tensorboard": TensorBoardLogger}


class Loggers:
    """All the loggers of a run. A dashboard that fails is dropped with a warning, because training matters more."""

    def __init__(self, folder: Path, dashboards: Iterable[Logger] = ()) -> None:
        self.folder, self.local, self.history = folder, LocalLogger(folder), History(folder)
        self.dashboards, self.member = list(dashboards), ""
        self.on_drop: Callable[[], object] = lambda: None

    @classmethod
    def of(cls, section: Section, folder: Path) -> "Loggers":
        sections = {"own": section} if TARGET in section else section
        return cls(folder, [_dashboard(name, own, folder) for name, own in sections.items()])

    def for_member(self, name: str) -> Self:
        """Return loggers that put a member's name into each key, as in `train/NAME/loss`."""
        rows = ({k: v for k, v in row.items() if f"/{name}/" not in k} for row in read_history(self.folder))
        own = copy.copy(self)
        own.member, own.history = (
            name,
            History(self.folder, [row for row in rows if any(k.count("/") > 1 for k in row)]),
        )
        return own

    def named(self, values: Mapping[str, T]) -> dict[str, T]:
        """Return values under the keys that they are logged with."""
        inner = f"/{self.member}/" if self.member else "/"
        return {key if key.startswith("speed/") else key.replace("/", inner, 1): one for key, one in values.items()}

    def figures(self, step: int, section: str, figures: Iterable[Figure]) -> None:
        own = [replace(one, name=f"{self.member}/{one.name}") if self.member else one for one in figures]
        self.send(lambda logger: logger.figures(step, section, own))

    def send(self, message: Callable[[Logger], object], only_to: Logger | None = None) -> None:
        with optional_write():
            message(self.local)
        for dashboard in [one for one in self.dashboards if only_to in (None, one)]:
            try:
                message(dashboard)
            except Exception as error:
                log.warning(f"{type(dashboard).__name__} failed, and the run goes on without it: {error}")
                self.dashboards.remove(dashboard)
                self.on_drop()


def _dashboard(name: str, section: Section, folder: Path) -> Logger:
    if isinstance(section, dict) and TARGET in section:
        return OwnLogger(section, f"logger.{name}", folder)
    if name not in DASHBOARDS:
        raise unknown("logger", name, DASHBOARDS)
    return build(DASHBOARDS[name], f"logger.{name}", section, folder)
