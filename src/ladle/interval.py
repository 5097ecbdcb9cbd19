"""The one way to say how often: `50 steps`, `1 epoch`, or, for what cannot change the model, `10 minutes`."""

import re
from dataclasses import dataclass
from typing import Self

from ladle.errors import LadleError


@dataclass(frozen=True)
class Interval:
    count: float
    unit: str

    @classmethod
    def parse(cls, key: str, text: object, clock: bool = False) -> Self:
        patterns = r"([1-9][0-9]*)[ _]?(step|epoch)s?", r"([0-9]*\.?[0-9]+)[ _]?(minute)s?"
        for pattern in patterns if clock else patterns[:1]:
            if found := re.fullmatch(pattern, str(text)):
                return cls(float(found[1]), found[2])
        examples = "500steps, 2epochs or 10minutes" if clock else "500steps or 2epochs"
        raise LadleError(f"{key} should be an interval such as {examples}, not {text!r}.")

    @property
    def by_clock(self) -> bool:
        return self.unit == "minute"

    def steps(self, steps_per_epoch: int) -> int:
        return int(self.count) * (steps_per_epoch if self.unit == "epoch" else 1)

    def due(self, step: int, steps_per_epoch: int, seconds_since: float = 0) -> bool:
        return seconds_since >= 60 * self.count if self.by_clock else step % self.steps(steps_per_epoch) == 0
