"""Stop a run whose numbers are no longer finite, before it can overwrite a good checkpoint."""

import math

import pytorch_lightning as pl
import torch

from ladle.callbacks import step_values, validation_scores
from ladle.checkpoints import Checkpoint
from ladle.errors import Diverged

CHECK_EVERY = 50  # This counts steps. Reading a loss makes the CPU wait for the device.


class DivergenceGuard(pl.Callback):
    def __init__(self) -> None:
        self._total: torch.Tensor | float = 0.0  # It sums each loss times 0, so it stays NaN after a NaN or inf.

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, *_: object) -> None:
        self._total = sum(
            (value.float() * 0 for value in step_values(outputs).values() if value.ndim == 0), self._total
        )
        if trainer.global_step % CHECK_EVERY == 0:
            self._require(trainer, "loss", math.isfinite(self._total))

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._check_loss_and_weights(trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        scores = [value for value in validation_scores(trainer).values() if isinstance(value, float)]
        self._require(trainer, "validation scores", all(map(math.isfinite, scores)))

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        self._check_loss_and_weights(trainer, module)

    def _check_loss_and_weights(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._require(trainer, "loss", math.isfinite(self._total))
        tensors = module.state_dict().values()
        self._require(trainer, "weights", bool(torch.stack([t.isfinite().all() for t in tensors]).all()))

    def _require(self, trainer: pl.Trainer, what: str, finite: bool) -> None:
        if not trainer.strategy.reduce_boolean_decision(finite, all=True):
            raise Diverged(
                f"Training diverged: the {what} turned NaN or infinite by step {trainer.global_step:,}. "
                "Earlier checkpoints are untouched. Try a lower optim.lr, or optim.clip=1."
            )
