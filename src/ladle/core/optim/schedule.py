"""The `schedule` section gives the share of `optim.lr` to use at each step. A schedule has no state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ladle.files import Json
from ladle.settings import Count, Fraction, Probability, Section, Share, build, choose


class Schedule(ABC):
    @abstractmethod
    def __call__(self, step: int, total: int, per_epoch: int = 1) -> float:
        """Return the share of `optim.lr` to use at a step, out of a total."""

    def cycle_momentum(self, groups: Sequence[Json]) -> None:  # noqa: B027
        """Set the momentum of an optimizer's groups for the latest step, if the schedule has a say in it."""

    def plateau_factor(self, factor: float, stale: int, scores: Sequence[float], sign: int) -> float:
        """Return the new factor on the rate after some `scores`, of which the last `stale` gained nothing."""
        return factor


@dataclass(frozen=True, kw_only=True)
class Constant(Schedule):
    """The rate rises during the warm-up, and then stays. Subclasses have it decay."""

    warmup: Fraction  # A share of the run.

    def __call__(self, step: int, total: int, per_epoch: int = 1) -> float:
        warmup = int(self.warmup * total)
        if step < warmup:
            return (step + 1) / (warmup + 1)
        return self.decay((step - warmup) / (total - warmup))

    def decay(self, progress: float) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class Linear(Constant):
    final: Probability

    def decay(self, progress: float) -> float:
        return 1 - (1 - self.final) * progress


@dataclass(frozen=True, kw_only=True)
class Cosine(Linear):
    def decay(self, progress: float) -> float:
        return super().decay((1 - math.cos(math.pi * progress)) / 2)


@dataclass(frozen=True, kw_only=True)
class Step(Constant):
    drops: Count  # The drops are evenly spaced.
    factor: Share

    def decay(self, progress: float) -> float:
        return self.factor ** int(progress * (self.drops + 1))


@dataclass(frozen=True, kw_only=True)
class Plateau(Constant):
    patience: Count
    factor: Share

    def plateau_factor(self, factor: float, stale: int, scores: Sequence[float], sign: int) -> float:
        return factor * self.factor if stale and stale % self.patience == 0 else factor


SCHEDULES = {"constant": Constant, "linear": Linear, "cosine": Cosine, "step": Step, "plateau": Plateau}


def read_schedule(section: Section | None) -> Schedule:
    kind, values = choose(SCHEDULES, "schedule", section)
    return build(kind, "schedule", values)
