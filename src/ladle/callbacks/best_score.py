"""Keep the latest and the best validation scores, which checkpoints, early stopping and a plateau schedule go by."""

import copy
import math
from dataclasses import asdict, dataclass, field

import pytorch_lightning as pl

from ladle.callbacks import is_fitting, steps_done, validation_scores
from ladle.evaluation.intervals import Z
from ladle.files import Json
from ladle.inference import Scores


@dataclass
class Standing:
    latest: Scores = field(default_factory=dict)
    best: Scores = field(default_factory=dict)
    best_step: int = 0
    stale: int = 0  # This counts the validations since the last gain.
    history: list[float] = field(default_factory=list)  # The monitored score of each validation.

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


class BestScore(pl.Callback):
    """Follow the score `val/MONITOR`. `sign` is 1 if higher is better, and -1 if lower is.

    Without a monitor, it takes the module's own `monitor`, and that one's sign in the module's `monitors`.
    """

    def __init__(self, monitor: str = "", sign: int = 1) -> None:
        self.monitor, self.sign, self.standing = monitor, sign, Standing()

    @property
    def key(self) -> str:
        """The name under which the score is logged."""
        return f"val/{self.monitor}"

    def on_fit_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not self.monitor:
            self.monitor = str(module.monitor)
            self.sign = module.monitors[self.monitor]  # type: ignore[index, assignment]

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if is_fitting(trainer) and (scores := validation_scores(trainer)):
            self.standing.record(steps_done(trainer), scores, self.monitor, self.sign)

    def state_dict(self) -> Json:
        return asdict(self.standing)

    def load_state_dict(self, state: Json) -> None:
        self.standing = Standing(**copy.deepcopy(state))
