"""Log the norm of each layer's gradient, after any clipping."""

import pytorch_lightning as pl
import torch

from ladle.callbacks.watcher import Watcher
from ladle.console import log, table
from ladle.errors import listed
from ladle.loggers import Loggers
from ladle.report import Table
from ladle.settings import NonNegative, Positive, defaults

DEFAULTS = defaults("callbacks/default")["gradient_norms"]


class GradientNorms(Watcher):
    """Warn once of a layer whose norm is above `exploding`, or at most `dead` on two looks in a row.

    One look is not enough, since a batch that a margin loss is content with gives no gradient at all.
    """

    def __init__(
        self,
        _loggers: Loggers | None = None,
        *,
        every: str | None = DEFAULTS["every"],
        dead: NonNegative = DEFAULTS["dead"],
        exploding: Positive = DEFAULTS["exploding"],
        print: bool = DEFAULTS["print"],
    ) -> None:
        super().__init__(_loggers, "gradient_norms", every)
        self.dead, self.exploding, self.print = dead, exploding, print
        self._idle: set[str] = set()
        self._warned: set[str] = set()

    def look(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object) -> None:
        norms, step = {}, trainer.global_step
        for name, layer in module.named_modules():
            if gradients := [weight.grad for weight in layer.parameters(recurse=False) if weight.grad is not None]:
                norms[name] = torch.nn.utils.get_total_norm(gradients).item()
        figure = Table("gradient_norms", "Gradient norms", ("layer", "norm"), list(norms.items()), shows_items=False)
        named = self.loggers.named({f"gradient_norm/{name}": norm for name, norm in norms.items()})
        self.loggers.send(lambda logger: logger.scalars(step, named))
        self.loggers.local.figure(step, f"train/{self.loggers.member}".rstrip("/"), figure)
        if self.print:
            log.info(table([[f"Step {step:,}", "gradient norm"], *([name, f"{v:.3g}"] for name, v in norms.items())]))

        idle = {name for name, norm in norms.items() if norm <= self.dead}
        self._warn(idle & self._idle, "No gradient reaches {}, which may be dead.")
        self._warn({name for name, norm in norms.items() if norm > self.exploding}, "The gradient is exploding in {}.")
        self._idle = idle

    def _warn(self, layers: set[str], words: str) -> None:
        if new := layers - self._warned:
            log.warning(words.format(listed(sorted(new), 4)) + " Try a lower optim.lr.")
            self._warned |= new
