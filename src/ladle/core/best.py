"""A run's latest and best validation scores. Checkpoints, early stopping and the plateau schedule all read it."""

from dataclasses import dataclass, field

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
