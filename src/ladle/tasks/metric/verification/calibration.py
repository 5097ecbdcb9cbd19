"""Match thresholds, from the validation identities or from a pretrained net."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ladle.console import log
from ladle.settings import Share, check

LEAST_FALSE_ACCEPTS = 3  # A rate is measured only if the non-matches are enough to allow this many.
GROUPS_RATE = 0.03  # It grouped 100 to 7,000 faces of LFW's development-training people best.


@dataclass(frozen=True)
class Calibration:
    threshold: float  # The most accurate on balanced pairs.
    identities: int
    strangers: int  # How many non-matching pairs were measured.
    accepted: list[int]  # A table: this many of them lie above...
    thresholds: list[float]  # ...this threshold.
    known: list[list[float]] | None = None  # A pretrained net's own false accept rates, each with its threshold.

    def for_pair(self, far: float | None) -> float:
        if far is None:
            return self.threshold
        return self._for_rate(check("far", far, Share), 1, f"a false accept rate of {far:g}")

    def for_gallery(self, far: float, items: int, identities: int) -> float:
        """A stranger gets one chance with each item, so each pair has to be judged that much more strictly."""
        rate = -np.expm1(np.log1p(-check("far", far, Share)) / items)
        goal = f"a false accept rate of {far:g} against a gallery of {items:,}"
        return max(self.threshold, self._for_rate(rate, items / identities, goal))

    def for_groups(self, items: int) -> float:
        """More items have more lookalikes. But a group's mean is steadier than a pair, so the rate falls slowly."""
        rate = GROUPS_RATE / math.sqrt(items)
        return max(self.threshold, self._measured(rate), _interpolate(self.known, rate) if self.known else -1)

    def _for_rate(self, rate: float, items_each: float, goal: str) -> float:
        # Many photos of a few people say little about how often two people look alike.
        identity_pairs = self.identities * (self.identities - 1) / 2
        least = max(LEAST_FALSE_ACCEPTS / self.strangers, 1 / (items_each * identity_pairs)) if self.strangers else 1
        if rate >= least:
            return self._measured(rate)
        if self.known:
            log.info(f"The threshold for {goal} comes from the net's own, for want of validation data.")
            return max(self._measured(rate), _interpolate(self.known, rate))
        log.warning(
            f"The validation data ({self.identities:,} identities, {self.strangers:,} non-matching pairs) is too small "
            f"to tell the threshold for {goal}. It is set on the strict side, so true matches may be missed."
        )
        rare = min(0.1, LEAST_FALSE_ACCEPTS / self.strangers)
        slope = _slope([0.5, self._measured(0.5)], [rare, self._measured(rare)])
        return max(self._measured(rate), _extrapolate([least, self._measured(min(least, 0.5))], slope, rate))

    def _measured(self, rate: float) -> float:
        return self.thresholds[np.searchsorted(self.accepted, rate * self.strangers, side="right") - 1]


# A point is a false accept rate and its threshold. Beyond the last one, each tenfold rarer rate is given the same rise
# as those before, on Fisher's scale, where a cosine has no ceiling. Real tails fall faster, so that errs strict.


def _fisher(cosine: float) -> float:
    return math.atanh(min(max(cosine, -1 + 1e-6), 1 - 1e-6))


def _slope(common: Sequence[float], rare: Sequence[float]) -> float:
    return (_fisher(rare[1]) - _fisher(common[1])) / math.log(common[0] / rare[0])


def _extrapolate(last: Sequence[float], slope: float, rate: float) -> float:
    return math.tanh(_fisher(last[1]) + slope * math.log(last[0] / rate))


def _interpolate(points: list[list[float]], rate: float) -> float:
    if rate < points[-1][0]:
        return _extrapolate(points[-1], _slope(points[0], points[-1]), rate)
    deviates = [-NormalDist().inv_cdf(point[0]) for point in points]  # On this scale, a bell's tail is straight.
    return float(np.interp(-NormalDist().inv_cdf(rate), deviates, [point[1] for point in points]))
