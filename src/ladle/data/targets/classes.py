"""This target gives each item one class. With no class names, there is nothing to predict."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.targets import Encoded, LabelTarget
from ladle.files import Json

MOST_TEMPERATURE = 50  # The lowest temperature is the inverse of this.
UNEVEN = 5  # Classes are uneven if the largest is more than this many times the smallest.
SHIFT_SPREAD = 0.5  # How far validation data is expected to move the logarithms of the shares, as a factor.
YES = {"1", "yes", "y", "true", "t", "positive", "pos"}
DOUBT = 0.2  # The chance that a threshold falls short of `min_recall` or `min_precision` on new items.


@dataclass(frozen=True)
class Classes(LabelTarget):
    names: tuple[str, ...] = ()
    are_integers: bool = False
    shares: tuple[float, ...] = ()  # These are the classes' shares of a classifier's training items.
    min_recall: float | None = None
    min_precision: float | None = None
    # These come from validation data. To score items out of fold, each has an entry for every item.
    temperature: float | tuple[float, ...] = 1.0  # Logits are divided by it.
    offsets: tuple[float, ...] = ()  # Where the classes are uneven, these are then added.
    threshold: float | tuple[float, ...] | None = None  # The probability from which the `positive` class is answered.

    calibration = ("temperature", "offsets", "threshold")

    @classmethod
    def infer(cls, index: Index) -> Self:
        return cls(index.classes, index.integer_labels)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def encode(self, index: Index) -> Encoded:
        return Encoded(self.strata(index))

    def strata(self, index: Index) -> Array:
        """Return the index of each item's label among the names, or -1."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places.get(label, -1) for label in index.labels], np.int64)

    def is_labelled(self, encoded: Array) -> Array:
        return encoded >= 0

    @property
    def is_uneven(self) -> bool:
        return bool(self.shares) and max(self.shares) > UNEVEN * min(filter(None, self.shares))

    @property
    def positive(self) -> int | None:
        """The index of the positive one of two classes: the rarer, or if they are even the one that means yes."""
        if len(self.shares) != 2:
            return None
        says_yes = [name.lower() in YES for name in self.names]
        return says_yes.index(True) if any(says_yes) and not self.is_uneven else int(self.shares[1] <= self.shares[0])

    @property
    def has_threshold(self) -> bool:
        return self.positive is not None and bool(self.is_uneven or self.min_recall or self.min_precision)

    @property
    def decision(self) -> Json:
        """How a threshold gives the label, if one does, for the results and for an export."""
        if self.positive is None or self.threshold is None:
            return {}
        asked = (f"a {name} of {own:g}" for name in ("recall", "precision") if (own := getattr(self, f"min_{name}")))
        return {"positive": self.names[self.positive], "threshold": self.threshold, "goal": next(asked, "the best F1")}

    @property
    def log_shares(self) -> Array:
        """The logarithm of each class's share. One without training items counts as a tenth of the rarest."""
        return np.log(np.array(self.shares, np.float32).clip(min=min(filter(None, self.shares)) / 10))

    def prior(self) -> Array:
        return self.log_shares if self.is_uneven else super().prior()

    def calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> "Classes":
        """Return these classes with the probabilities of the least loss, and with a threshold if they need one."""
        truth = np.asarray(truth)
        weights = np.ones(len(truth)) if weights is None else np.asarray(weights) / np.asarray(weights).mean()
        found = self._with_least_loss(np.asarray(outputs).astype(float), truth, weights)
        if self.positive is None or not self.has_threshold:
            return found
        probs = found.probs(outputs)[:, self.positive].astype(float)
        return replace(found, threshold=self._best_threshold(probs, truth == self.positive, weights))

    def calibrated_like(self, other: Self) -> Self:
        return other  # Its shares say which class the threshold is for.

    def _with_least_loss(self, logits: Array, truth: Array, weights: Array) -> "Classes":
        """Fit a temperature (Guo et al., 2017), and for uneven classes how much their shares count.

        As in Platt's method, the labels are smoothed by about one item. Or a few right answers would mean certainty.
        """
        from scipy.optimize import minimize, minimize_scalar
        from scipy.special import log_softmax

        def tried(logarithm: float, shift: float = 0) -> "Classes":
            offsets = self.log_shares * (1 + shift - math.exp(-logarithm)) if self.is_uneven else np.zeros(0)
            return replace(self, temperature=math.exp(logarithm), offsets=tuple(offsets.tolist()))

        def loss(logarithm: float, shift: float = 0) -> float:
            losses, smoothing = -log_softmax(tried(logarithm, shift).scaled(logits), axis=1), 1 / (len(truth) + 2)
            each = (1 - smoothing) * losses[np.arange(len(truth)), truth] + smoothing * losses.mean(axis=1)
            return ((each * weights).sum().item() + (shift / SHIFT_SPREAD) ** 2 / 2) / len(truth)

        reach = (-math.log(MOST_TEMPERATURE), math.log(MOST_TEMPERATURE))
        start = minimize_scalar(loss, bounds=reach).x
        if not self.is_uneven:
            return tried(start)
        return tried(*minimize(lambda both: loss(*both), [start, 0], method="Powell", bounds=[reach, (-3, 3)]).x)

    def _best_threshold(self, probs: Array, is_positive: Array, weights: Array) -> float:
        from scipy.special import betaincinv

        negated, place = np.unique(-probs, return_inverse=True)
        hits, answered = np.bincount(place, weights * is_positive).cumsum(), np.bincount(place, weights).cumsum()
        if self.min_precision:
            # A few items cannot prove a precision. But it holds for those whose probabilities are all that high.
            likely = np.fmax(betaincinv(hits, answered - hits + 1, DOUBT), np.minimum(-negated, hits / answered))
            enough = -negated[likely >= self.min_precision]
            return float(enough.min()) if len(enough) else max(self.min_precision, float(probs.max()))
        if self.min_recall:
            enough = -negated[betaincinv(hits, hits[-1] - hits + 1, DOUBT) >= self.min_recall]
            return float(enough.max() if len(enough) else probs[is_positive].min(initial=1 - self.min_recall) / 2)
        # True probabilities get their best F1 from half of that F1 on (Lipton et al., 2014). That is steadier than
        # the best cut itself, which a few items decide.
        return float((hits / (answered + hits[-1])).max()) or 0.5

    def scaled(self, logits: ArrayLike) -> Array:
        logits = np.asarray(logits)
        temperature, offsets = np.array(self.temperature, logits.dtype), np.array(self.offsets, logits.dtype)
        return logits / temperature.reshape(-1, 1) + (offsets if offsets.size else 0)

    def probs(self, logits: ArrayLike) -> Array:
        scaled = self.scaled(logits)
        odds = np.exp(scaled - scaled.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def answers(self, probs: Array) -> Array:
        """Return the place of each item's label: the likeliest class, unless there is a threshold."""
        if self.positive is None or self.threshold is None or not self.has_threshold:
            return probs.argmax(axis=1)
        is_positive = probs[:, self.positive] >= np.array(self.threshold, probs.dtype)
        return np.where(is_positive, self.positive, 1 - self.positive)

    def columns(self, outputs: ArrayLike) -> dict[str, Array]:
        labels = [*map(int, self.names), -1] if self.are_integers else [*self.names, ""]
        probs = self.probs(outputs)
        answers = self.answers(probs)
        confidence = probs[np.arange(len(answers)), answers]
        return {
            "label": np.array([labels[at] for at in np.where(np.isnan(confidence), -1, answers)]),
            "confidence": confidence,
        }
