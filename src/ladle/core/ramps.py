"""The `ramps` section: numbers of a task that change over the run."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import nn

from ladle.core.extras import BoundFunction, ExtraLosses
from ladle.errors import LadleError
from ladle.settings import Probability, Section, build

READ_ONCE = ("task.critic_lr_scale", "task.false_alarm_rate")


@dataclass(frozen=True, kw_only=True)
class RampSettings:
    key: str
    start: float
    end: float | None = None  # By default, the key's own value.
    begin: Probability = 0.0  # Shares of the run.
    until: Probability = 1.0
    shape: Literal["linear", "cosine"] = "linear"


class Ramp:
    def __init__(self, settings: RampSettings, owners: dict[str, object]) -> None:
        """`owners` are the objects that hold the values of config sections, by the sections' names."""
        section, _, self.name = settings.key.rpartition(".")
        self.settings, self.owner = settings, owners.get(section)
        if isinstance(self.owner, BoundFunction) and self.name != "weight":
            self.owner = self.owner.function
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


class Ramps:
    def __init__(self, sections: Section, module: nn.Module, losses: ExtraLosses) -> None:
        owners = {name: getattr(module, name) for name in ("augment", "loss", "objective") if hasattr(module, name)}
        owners = {"task": module, **owners, **{f"losses.{n}": term for n, term in losses.by_name.items()}}
        self._each = {name: Ramp(build(RampSettings, f"ramps.{name}", own), owners) for name, own in sections.items()}

    def move(self, progress: float) -> dict[str, float]:
        """Set every number to its value at a share of the run."""
        return {name: ramp.move(progress) for name, ramp in self._each.items()}
