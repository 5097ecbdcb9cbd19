"""One class to an item. With no names, there is nothing to predict."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.console import log
from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.targets import Encoded, LabelTarget
from ladle.errors import listed

MOST_TEMPERATURE = 50  # And its inverse is the least.


@dataclass(frozen=True)
class Classes(LabelTarget):
    names: tuple[str, ...] = ()
    are_integers: bool = False
    temperature: float | tuple[float, ...] = 1.0  # Logits are divided by it. It changes no answer, only confidences.

    calibration = ("temperature",)

    @classmethod
    def infer(cls, index: Index) -> Self:
        forms: dict[str, list[str]] = {}
        if index.labels_from == "table":
            for label in index.classes:
                forms.setdefault(re.sub(r"(?<=\d)[.,]0+$", "", label.casefold()), []).append(repr(label))
        if alike := [" and ".join(own) for own in forms.values() if len(own) > 1]:
            log.warning(f"These labels look alike, and count as different classes: {listed(alike, 3)}.")
        return cls(index.classes, index.integer_labels)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def encode(self, index: Index) -> Encoded:
        return Encoded(self.strata(index))

    def strata(self, index: Index) -> Array:
        """The place of each item's label among the names, or -1."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places.get(label, -1) for label in index.labels], np.int64)

    def is_labelled(self, encoded: Array) -> Array:
        return encoded >= 0

    def calibrated(self, outputs: Tensor, truth: Tensor) -> Self:
        """With the temperature of the least loss (Guo et al., 2017).

        As in Platt's method, the labels are smoothed by about one item. Or a few right answers would mean certainty.
        """
        from scipy.optimize import minimize_scalar

        def loss(logarithm: float) -> float:
            scaled = outputs.double() / math.exp(logarithm)
            return F.cross_entropy(scaled, truth, label_smoothing=1 / (len(truth) + 2)).item()

        reach = math.log(MOST_TEMPERATURE)
        return replace(self, temperature=math.exp(minimize_scalar(loss, bounds=(-reach, reach)).x))

    def scaled(self, logits: Tensor) -> Tensor:
        if isinstance(self.temperature, tuple):  # One for each item, out of fold.
            return logits / torch.tensor(self.temperature)[:, None]
        return logits / self.temperature

    def probs(self, logits: Tensor) -> Tensor:
        return self.scaled(logits).softmax(dim=1)

    def columns(self, outputs: Tensor) -> dict[str, Array]:
        labels = [*map(int, self.names), -1] if self.are_integers else [*self.names, ""]
        confidence, answers = (part.numpy() for part in self.probs(outputs).max(dim=1))
        return {
            "label": np.array([labels[at] for at in np.where(np.isnan(confidence), -1, answers)]),
            "confidence": confidence,
        }
