"""The `schedule` section: the share of `optim.lr` to use at a step. A schedule has no state."""

import math
from dataclasses import dataclass

from ladle.settings import Count, Fraction, Probability, Section, Share, build, choose


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Constant after the warm-up."""

    warmup: Fraction  # A share of the run.

    def __call__(self, step: int, total: int) -> float:
        warmup = int(self.warmup * total)
        if step < warmup:
            return (step + 1) / (warmup + 1)
        return self.decay((step - warmup) / (total - warmup))

    def decay(self, progress: float) -> float:
        return 1.0

    def cut(self, stale: int) -> float:
        """What to multiply the rate by for good, once `stale` validations in a row have brought no gain."""
        return 1.0


@dataclass(frozen=True, kw_only=True)
class Linear(Schedule):
    final: Probability

    def decay(self, progress: float) -> float:
        return 1 - (1 - self.final) * progress


@dataclass(frozen=True, kw_only=True)
class Cosine(Linear):
    def decay(self, progress: float) -> float:
        return super().decay((1 - math.cos(math.pi * progress)) / 2)


@dataclass(frozen=True, kw_only=True)
class Step(Schedule):
    drops: Count  # Evenly spaced.
    factor: Share

    def decay(self, progress: float) -> float:
        return self.factor ** int(progress * (self.drops + 1))


@dataclass(frozen=True, kw_only=True)
class Plateau(Schedule):
    patience: Count
    factor: Share

    def cut(self, stale: int) -> float:
        return self.factor if stale and stale % self.patience == 0 else 1.0


SCHEDULES = {"constant": Schedule, "linear": Linear, "cosine": Cosine, "step": Step, "plateau": Plateau}


def read_schedule(section: Section | None) -> Schedule:
    kind, values = choose(SCHEDULES, "schedule", section)
    return build(kind, "schedule", values)
