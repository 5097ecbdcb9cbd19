"""A run's latest and best validation scores. Checkpoints, early stopping and the plateau schedule all read it."""

import math
from dataclasses import dataclass, field

from ladle.evaluation.intervals import Z
from ladle.inference import Scores


@dataclass
class BestTracker:
    latest: Scores = field(default_factory=dict)
    best: Scores = field(default_factory=dict)
    best_step: int = 0
    stale: int = 0  # Validations since the last gain.
    plateau_factor: float = 1.0
    history: list[float] = field(default_factory=list)  # Of the monitored score.

    def record(self, step: int, scores: Scores, monitor: str, sign: int) -> None:
        gain = sign * (scores[monitor] - self.best[monitor]) if monitor in self.best else 1
        self.latest, self.stale = scores, 0 if gain > 0 else self.stale + 1
        self.history.append(scores[monitor])
        if gain >= 0:  # A small validation split soon ties, and then the model that trained longer is the safer one.
            self.best, self.best_step = scores, step

    def leads_beyond_chance(self, monitor: str, count: float) -> bool:
        """Tell whether the best score is better than the latest by more than its noise on `count` items would give."""
        best, latest = self.best[monitor], self.latest[monitor]
        if monitor == "r2":  # What is left to explain is a mean of squares.
            noise = (1 - latest) * math.sqrt(2 / count)
        elif 0 <= latest < best <= 1:  # A share, such as an accuracy.
            noise = math.sqrt(latest * (1 - latest) / count)
        else:  # An error, which is about as uncertain as a standard deviation.
            noise = abs(latest) / math.sqrt(2 * count)
        return abs(best - latest) > Z * noise
