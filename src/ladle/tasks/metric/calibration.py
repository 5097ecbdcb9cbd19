"""Match thresholds, from the validation identities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.settings import Share, check
from ladle.tasks.metric.scores import LEAST_FALSE_ACCEPTS, best_threshold, similarities
from ladle.tasks.metric.trial import Trial

MOST_ITEMS = 4000
MOST_PER_IDENTITY = 20
TABLE_ROWS = 120


@dataclass(frozen=True)
class Calibration:
    threshold: float  # The most accurate on balanced pairs.
    identities: int
    strangers: int  # How many non-matching pairs were measured.
    accepted: list[int]  # A table: this many of them lie above...
    thresholds: list[float]  # ...this threshold.

    @classmethod
    def of(cls, trial: Trial, embeddings: Tensor) -> Self:
        who = trial.identities.who
        shuffled = np.random.default_rng(0).permutation(len(who))
        in_order = shuffled[np.argsort(who[shuffled], kind="stable")]
        nth_of_identity = np.arange(len(who)) - np.searchsorted(who[in_order], who[in_order])
        chosen = in_order[np.argsort(nth_of_identity, kind="stable")][: (nth_of_identity < MOST_PER_IDENTITY).sum()]
        chosen = chosen[:MOST_ITEMS]
        differ = torch.from_numpy(who[chosen, None] < who[chosen])
        strangers = (embeddings[chosen] @ embeddings[chosen].T)[differ].sort(descending=True).values
        accepted = np.unique(np.geomspace(1, len(strangers), TABLE_ROWS).astype(int)) - 1
        return cls(
            best_threshold(similarities(embeddings, trial.pairs), trial.pairs.same),
            len(np.unique(who[chosen])),
            len(strangers),
            accepted.tolist(),
            (strangers[accepted].double() + 1e-6).tolist(),
        )

    def for_pair(self, far: float | None) -> float:
        if far is None:
            return self.threshold
        check("far", far, Share)
        if far * self.strangers < LEAST_FALSE_ACCEPTS:
            self._warn(f"a false accept rate of {far:g}")
        return self._at(far)

    def for_gallery(self, far: float, items: int, identities: int) -> float:
        """A stranger gets one chance with each item, so each pair has to be judged that much more strictly."""
        check("far", far, Share)
        rate = -np.expm1(np.log1p(-far) / items)
        # Many photos of a few people say little about how often two people look alike.
        identity_pairs = self.identities * (self.identities - 1) / 2
        if rate * self.strangers < LEAST_FALSE_ACCEPTS or far * identity_pairs < identities:
            self._warn(f"a false accept rate of {far:g} against a gallery of {items:,}")
        return max(self.threshold, self._at(rate))

    def _at(self, rate: float) -> float:
        return self.thresholds[np.searchsorted(self.accepted, rate * self.strangers, side="right") - 1]

    def _warn(self, goal: str) -> None:
        log.warning(
            f"The validation data ({self.identities:,} identities, {self.strangers:,} non-matching pairs) is too small "
            f"to tell the threshold for {goal}. Strangers may be accepted more often than that."
        )
