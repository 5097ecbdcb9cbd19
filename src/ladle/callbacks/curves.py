"""Draw the training curves so far to `media/curves.png`, and inline in a notebook."""

import sys
from typing import TYPE_CHECKING

import pytorch_lightning as pl

from ladle.callbacks import callback_of, is_last_step
from ladle.callbacks.best_score import BestScore
from ladle.callbacks.scalars import KeptHistory
from ladle.callbacks.watcher import Watcher
from ladle.files import optional_write
from ladle.loggers import Loggers
from ladle.report import charts, save_png
from ladle.settings import defaults

if TYPE_CHECKING:
    from IPython.display import DisplayHandle

DEFAULTS = defaults("callbacks/default")["curves"]


class Curves(Watcher):
    """Draw the history that the Trainer's `Scalars` keeps."""

    def __init__(self, _loggers: Loggers | None = None, *, every: str | None = DEFAULTS["every"]) -> None:
        super().__init__(_loggers, "curves", every)
        self._display: DisplayHandle | None = None

    def look(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object) -> None:
        if not is_last_step(trainer):  # The last drawing waits for the last validation.
            self._draw(trainer, module)

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.every is not None and trainer.is_global_zero:
            self._draw(trainer, module)

    def _draw(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        scalars, best = callback_of(trainer, KeptHistory), callback_of(trainer, BestScore)
        if scalars is None or not scalars.history.rows:
            return
        image = charts.png(scalars.charts(best.monitor if best else "loss"))
        with optional_write():
            save_png(self.loggers.folder / "media" / "curves.png", image)
        ipython = sys.modules.get("IPython")
        if self._display is not None:
            self._display.update(image)
        elif ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
            self._display = ipython.display.display(image, display_id=True)
