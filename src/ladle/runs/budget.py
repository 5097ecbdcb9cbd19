"""`run.budget` is the most time that a command may take."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ladle.config.overrides import Config
from ladle.errors import LadleError


def seconds_in(config: Config) -> float | None:
    """Return the seconds of a config's budget, if it has one."""
    if (text := config["run"]["budget"]) is None:
        return None
    from pytimeparse2 import parse

    seconds = parse(text) if isinstance(text, str) and any(map(str.isalpha, text)) else None
    if not isinstance(seconds, int | float) or seconds <= 0:
        raise LadleError(f"run.budget should be a time such as 90seconds, 10minutes or 2hours, not {text!r}.")
    return seconds


@dataclass(frozen=True)
class Budget:
    end: float  # It is a time on the monotonic clock.

    @classmethod
    def of(cls, config: Config, start: float) -> Self:
        return cls(start + (seconds_in(config) or math.inf))

    def __reduce__(self) -> tuple[Callable[[float], "Budget"], tuple[float]]:
        """Another machine has another monotonic clock."""
        return Budget.from_now, (self.left,)

    @classmethod
    def from_now(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def share(self, share: float) -> Self:
        """Return the budget that ends when this share of the time that is left has gone."""
        return self.from_now(share * self.left)


UNLIMITED = Budget(math.inf)
