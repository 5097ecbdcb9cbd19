"""Show what the net does: the figures of the module's `pictures`, and any images that a step returns."""

import pytorch_lightning as pl

from ladle.callbacks.watcher import Watcher
from ladle.data import Spec
from ladle.data.codecs.image import ImageCodec
from ladle.errors import LadleError
from ladle.loggers import Loggers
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

    def look(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object) -> None:
        returned = []
        for key in self.keys:
            if (batch := self.returned(outputs, key)).ndim != 4:
                raise LadleError(
                    f"callbacks.tiles.keys: the step's '{key}' is not images. Use callbacks.histograms.keys."
                )
            spec: Spec | None = getattr(module, "spec", None)
            codec = (spec.output if key in ("output", "target") else spec.codec) if spec else ImageCodec(shape=())
            returned += sheets(key, key, codec, batch[:MOST_TILES], 8)
        with evaluating(module):  # So that no batch-norm statistic or spectral norm moves.
            can_draw = hasattr(module, "pictures") and getattr(getattr(module, "data", None), "has_validation", False)
            own = module.pictures() if can_draw else []  # type: ignore[operator]
        self.loggers.figures(trainer.global_step, "train", returned)
        self.loggers.figures(trainer.global_step, "val", own)
