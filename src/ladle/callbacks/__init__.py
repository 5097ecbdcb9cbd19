"""These Lightning callbacks work with any LightningModule, which they read through the helpers here."""

from collections.abc import Mapping
from typing import TypeVar

import pytorch_lightning as pl
from torch import Tensor

from ladle.files import Json

T = TypeVar("T", bound=pl.Callback)


def callback_of(trainer: pl.Trainer, kind: type[T]) -> T | None:
    return next((one for one in trainer.callbacks if isinstance(one, kind)), None)  # type: ignore[attr-defined]


def step_values(outputs: object) -> dict[str, Tensor]:
    """Return the tensors that a `training_step` gave, by name. A single one is the loss."""
    named = outputs if isinstance(outputs, Mapping) else {"loss": outputs}
    return {name: value for name, value in named.items() if isinstance(value, Tensor)}


def validation_scores(trainer: pl.Trainer) -> Json:
    """Return the latest validation's scores: the module's `val_scores`, or else what it has logged as `val/NAME`."""
    if hasattr(module := trainer.lightning_module, "val_scores"):
        return dict(module.val_scores)  # type: ignore[arg-type]
    logged = trainer.callback_metrics.items()
    return {name.removeprefix("val/"): float(value) for name, value in logged if name.startswith("val/")}


def is_fitting(trainer: pl.Trainer) -> bool:
    """Say whether a validation belongs to training, unlike Lightning's sanity check or a call of `validate`."""
    return trainer.state.fn == "fit" and not trainer.sanity_checking


def is_last_step(trainer: pl.Trainer) -> bool:
    last = trainer.max_steps if trainer.max_steps > 0 else (trainer.max_epochs or -1) * trainer.num_training_batches
    return trainer.global_step == last
