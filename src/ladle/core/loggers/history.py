"""The rows of `metrics.csv`. They are part of each checkpoint, so a resumed run's file has no gap and no repeat."""

from collections.abc import Mapping
from pathlib import Path

from ladle.core.loggers.base import Logger
from ladle.files import optional_write, write_csv


class History(Logger):
    def __init__(self, run: Path) -> None:
        super().__init__()
        self.folder, self.rows = run, list[dict[str, float]]()

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        if not self.rows or self.rows[-1]["step"] != step:
            self.rows.append({"step": step})
        self.rows[-1].update({name: float(value) for name, value in values.items()})

    def write(self) -> None:
        if names := list(dict.fromkeys(name for row in self.rows for name in row)):
            cells = ([row.get(name, "") for name in names] for row in self.rows)
            with optional_write():
                write_csv(self.folder / "metrics.csv", names, cells)
