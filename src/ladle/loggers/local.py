"""The run folder's `media/`. Numbers are the job of `History`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from ladle.files import write_csv, writing
from ladle.loggers.base import Histogram, Logger
from ladle.report import Table, contact_sheet, save_png


class LocalLogger(Logger):
    def __init__(self, run: Path) -> None:
        self.media = run / "media"

    def _path(self, step: int, name: str, suffix: str) -> Path:
        """What the test shows comes once, and the rest at many steps."""
        return self.media / (f"{name}{suffix}" if name.startswith("test/") else f"{name}/step-{step:06}{suffix}")

    def histograms(self, step: int, histograms: Mapping[str, Histogram]) -> None:
        arrays = {
            f"{name}/{part}": array
            for name, both in histograms.items()
            for part, array in zip(("counts", "edges"), both, strict=True)
        }
        with writing(self._path(step, "histograms", ".npz")) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def image(self, step: int, name: str, image: Image.Image) -> None:
        save_png(self._path(step, name, ".png"), image)

    def table(self, step: int, name: str, table: Table) -> None:
        write_csv(self._path(step, name, ".csv"), table.columns, table.rows)
        if table.pictures:
            self.image(step, name, contact_sheet(table.pictures))
