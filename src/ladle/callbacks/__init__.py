"""These Lightning callbacks work with any LightningModule, which they read through the helpers here."""

import math
import sys
from collections.abc import Mapping
from typing import TypeVar

import pytorch_lightning as pl
import torch
from torch import Tensor

from ladle.callbacks.lightning_internals import steps_done as steps_done
from ladle.files import Json

T = TypeVar("T", bound=pl.Callback)


def callback_of(trainer: pl.Trainer, kind: type[T]) -> T | None:
    return next((one for one in trainer.callbacks if isinstance(one, kind)), None)  # type: ignore[attr-defined]


def step_values(outputs: object) -> dict[str, Tensor]:
    """Return the tensors and numbers that a `training_step` gave, by name. A single one is the loss."""
    named = outputs if isinstance(outputs, Mapping) else {"loss": outputs}
    return {name: torch.as_tensor(value) for name, value in named.items() if isinstance(value, Tensor | int | float)}


def validation_scores(trainer: pl.Trainer) -> Json:
    """Return the latest validation's scores: the module's `val_scores`, or else what it has logged as `val/NAME`."""
    if hasattr(module := trainer.lightning_module, "val_scores"):
        return dict(module.val_scores)  # type: ignore[arg-type]
    logged = trainer.callback_metrics.items()
    return {name.removeprefix("val/"): float(value) for name, value in logged if name.startswith("val/")}


def is_fitting(trainer: pl.Trainer) -> bool:
    """Say whether a validation belongs to training, unlike Lightning's sanity check or a call of `validate`."""
    return trainer.state.fn == "fit" and not trainer.sanity_checking


def epoch_length(trainer: pl.Trainer) -> int:
    """Return the number of steps in an epoch. That of a loader with no length is taken as endless."""
    return int(min(trainer.num_training_batches, sys.maxsize))


def planned_steps(trainer: pl.Trainer) -> int | None:
    """Return the step at which training is due to end, if that can be known."""
    by_epochs = (trainer.max_epochs or 0) * trainer.num_training_batches
    known = [end for end in (trainer.max_steps * trainer.accumulate_grad_batches, by_epochs) if 0 < end < math.inf]
    return int(min(known)) if known else None


def is_last_step(trainer: pl.Trainer) -> bool:
    return steps_done(trainer) == planned_steps(trainer)
