"""TensorBoard's event files, in the run folder."""

import importlib.util
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ladle.console import log, nearby
from ladle.errors import LadleError
from ladle.files import Json
from ladle.loggers.base import Histogram, Logger
from ladle.report import Table, contact_sheet
from ladle.report.page import cell

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

MOST_ROWS = 200


class TensorBoardLogger(Logger):
    def __init__(self, run: Path) -> None:
        if importlib.util.find_spec("tensorboard") is None:
            raise LadleError("logger=tensorboard needs Ladle's extra 'tensorboard'. Run: pip install tensorboard")
        self.folder, self._is_open = run / "tensorboard", False

    @cached_property
    def experiment(self) -> "SummaryWriter":
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.folder)

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if not self._is_open:
            self.experiment.flush()  # This starts the writer, or fails.
            self._is_open = True
            log.info(f"Logging for TensorBoard in {nearby(self.folder)}")

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.experiment.add_scalar(name, value, step)

    def histograms(self, step: int, histograms: Mapping[str, Histogram]) -> None:
        for name, (counts, edges) in histograms.items():
            middles = (edges[1:] + edges[:-1]) / 2
            sums = counts.sum(), counts @ middles, counts @ middles**2
            self.experiment.add_histogram_raw(
                name, edges[0], edges[-1], *sums, edges[1:].tolist(), counts.tolist(), step
            )

    def image(self, step: int, name: str, image: Image.Image) -> None:
        self.experiment.add_image(name, np.array(image.convert("RGB")), step, dataformats="HWC")

    def table(self, step: int, name: str, table: Table) -> None:
        head, *body = ("| " + " | ".join(map(_as_text, row)) + " |" for row in [table.columns, *table.rows[:MOST_ROWS]])
        self.experiment.add_text(name, "\n".join([head, "|---" * len(table.columns) + "|", *body]), step)
        if table.pictures:
            self.image(step, name, contact_sheet(table.pictures))

    def close(self, error: BaseException | None) -> None:
        if self._is_open:
            self.experiment.close()


def _as_text(value: object) -> str:
    """TensorBoard reads text as Markdown."""
    return re.sub(r"[^\w ./]|_", lambda found: f"&#{ord(found[0])};", cell(value))
