"""The `ramps` section changes a task's hyperparameters gradually over the run."""

import math
from dataclasses import dataclass
from typing import Literal

import pytorch_lightning as pl

from ladle.errors import LadleError
from ladle.settings import Probability, Section, build

READ_ONCE = ("task.critic_lr_scale", "task.false_alarm_rate")


@dataclass(frozen=True, kw_only=True)
class RampSettings:
    key: str
    start: float
    end: float | None = None  # By default, the key's own value.
    begin: Probability = 0.0  # This and `until` are shares of the run.
    until: Probability = 1.0
    shape: Literal["linear", "cosine"] = "linear"


class Ramp:
    def __init__(self, settings: RampSettings, owners: dict[str, object]) -> None:
        """`owners` are the objects that hold the values of config sections, by the sections' names."""
        section, _, self.name = settings.key.rpartition(".")
        self.settings, self.owner = settings, owners.get(section)
        if section.startswith("losses.") and self.name != "weight":
            self.owner = getattr(self.owner, "function", None)
        if settings.key in READ_ONCE or not isinstance(value := getattr(self.owner, self.name, None), float):
            raise LadleError(
                f"{settings.key} cannot ramp. It has to be a fraction that each step reads, under: {', '.join(owners)}."
            )
        if settings.until < settings.begin:
            raise LadleError(f"The ramp of {settings.key} ends before it begins.")
        self.end = value if settings.end is None else settings.end

    def move(self, progress: float) -> float:
        ramp = self.settings
        share = 1.0 if progress >= ramp.until else max(0.0, progress - ramp.begin) / (ramp.until - ramp.begin or 1)
        share = (1 - math.cos(math.pi * share)) / 2 if ramp.shape == "cosine" else share
        value = ramp.start + (self.end - ramp.start) * share
        object.__setattr__(self.owner, self.name, value)  # The owner may be a frozen dataclass.
        return value


class Ramps(pl.Callback):
    """Move attributes of a module, or of its parts, between `first_step` and the end of the run."""

    def __init__(self, sections: Section, module: pl.LightningModule, first_step: int = 0) -> None:
        parts = {name: getattr(module, name) for name in ("augment", "loss", "objective") if hasattr(module, name)}
        losses = getattr(getattr(module, "own_losses", None), "by_name", {})
        owners = {"task": module, **parts, **{f"losses.{name}": term for name, term in losses.items()}}
        self._each = {name: Ramp(build(RampSettings, f"ramps.{name}", own), owners) for name, own in sections.items()}
        self.first_step, self.values = first_step, dict[str, float]()

    def move(self, progress: float) -> dict[str, float]:
        """Set every number to its value at a share of the run, and return them."""
        return {name: ramp.move(progress) for name, ramp in self._each.items()}

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._total = int(trainer.estimated_stepping_batches) - self.first_step

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        self.values = self.move((trainer.global_step - self.first_step) / (self._total - 1) if self._total > 1 else 1)

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.move(1)  # Validate at the final values, so that scores from different steps can be compared.
