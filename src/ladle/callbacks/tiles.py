"""Pictures of what the net does: the task's own, and any images that a step returns."""

from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from ladle.callbacks.watcher import Watcher
from ladle.core.loggers import Loggers
from ladle.errors import LadleError
from ladle.report.sheet import sheets

MOST_TILES = 32


class Tiles(Watcher):
    def __init__(
        self, loggers: Loggers | None = None, *, every: str | None = "0.5 minutes", keys: list[str] | None = None
    ) -> None:
        super().__init__(loggers, "tiles", every, clock=True)
        self.keys = keys or []

    def look(self, trainer: pl.Trainer, module: Any, outputs: dict[str, Tensor]) -> None:
        shown = []
        for key in self.keys:
            if (batch := self.returned(outputs, key)).ndim != 4:
                raise LadleError(
                    f"callbacks.tiles.keys: the step's '{key}' is not images. Use callbacks.histograms.keys."
                )
            shown += [("train", sheet) for sheet in sheets(key, key, module.spec, batch[:MOST_TILES], 8)]
        modes = {part: part.training for part in module.modules()}
        module.eval()  # So that no batch-norm statistic or spectral norm moves.
        try:
            shown += [("val", figure) for figure in (module.pictures() if module.data is not None else [])]
        finally:
            for part, mode in modes.items():
                part.training = mode
        self.loggers.send(lambda logger: [logger.figure(trainer.global_step, *one) for one in shown])
