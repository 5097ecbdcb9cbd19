"""Log histograms of weights and gradients, and of whatever a step returns."""

import numpy as np
import pytorch_lightning as pl

from ladle.callbacks.watcher import Watcher
from ladle.loggers import Loggers
from ladle.settings import Count, defaults

DEFAULTS = defaults("callbacks/default")["histograms"]


class Histograms(Watcher):
    def __init__(
        self,
        _loggers: Loggers | None = None,
        *,
        every: str | None = DEFAULTS["every"],
        bins: Count = DEFAULTS["bins"],
        keys: list[str] | None = None,
    ) -> None:
        super().__init__(_loggers, "histograms", every)
        self.bins, self.keys = bins, keys or []

    def look(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object) -> None:
        tensors = {f"step/{key}": self.returned(outputs, key) for key in self.keys}
        for name, weight in module.named_parameters():
            if weight.grad is not None:
                tensors |= {f"weights/{name}": weight, f"gradients/{name}": weight.grad}
        values = {name: tensor[tensor.isfinite()].cpu().double().numpy() for name, tensor in tensors.items()}
        histograms = {name: np.histogram(array, self.bins) for name, array in self.loggers.named(values).items()}
        self.loggers.send(lambda logger: logger.histograms(trainer.global_step, histograms))
