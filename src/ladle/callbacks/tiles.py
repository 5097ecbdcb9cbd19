"""Pictures of what the net does: the task's own, and any images that a step returns."""

import pytorch_lightning as pl

from ladle.callbacks.watcher import Watcher
from ladle.core import Loggers, Losses, TaskModule
from ladle.errors import LadleError
from ladle.nets.layers import evaluating
from ladle.report import sheets
from ladle.settings import defaults

DEFAULTS = defaults("callbacks/default")["tiles"]
MOST_TILES = 32


class Tiles(Watcher):
    def __init__(
        self, _loggers: Loggers | None = None, *, every: str | None = DEFAULTS["every"], keys: list[str] | None = None
    ) -> None:
        super().__init__(_loggers, "tiles", every)
        self.keys = keys or []

    def look(self, trainer: pl.Trainer, module: TaskModule, outputs: Losses) -> None:
        returned = []
        for key in self.keys:
            if (batch := self.returned(outputs, key)).ndim != 4:
                raise LadleError(
                    f"callbacks.tiles.keys: the step's '{key}' is not images. Use callbacks.histograms.keys."
                )
            codec = module.spec.output if key in ("output", "target") else module.spec.codec
            returned += sheets(key, key, codec, batch[:MOST_TILES], 8)
        with evaluating(module):  # So that no batch-norm statistic or spectral norm moves.
            own = module.pictures() if module.is_attached and module.data.has_validation else []
        self.loggers.send(lambda logger: logger.figures(trainer.global_step, "train", returned))
        self.loggers.send(lambda logger: logger.figures(trainer.global_step, "val", own))
