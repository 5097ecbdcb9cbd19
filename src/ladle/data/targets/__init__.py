"""What is to be predicted: one target to a kind of answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.store import DecodeOnDemand


class Encoded(NamedTuple):
    """Each item's target, as it is stored. Targets that are files also have errors, by row, and hashes."""

    array: Array | DecodeOnDemand
    errors: Mapping[int, str] = {}
    hashes: Sequence[str] = ()


class Target(ABC):
    """A frozen dataclass that is inferred from the training data and saved with the model."""

    @property
    def classes(self) -> tuple[str, ...]:
        return ()

    def classes_in(self, label: str) -> list[str]:
        """Those that an item with this label counts towards."""
        return [label] if label else []

    @abstractmethod
    def encode(self, index: Index) -> Encoded: ...

    def fitted(self, encoded: Array | DecodeOnDemand, train: Array) -> Self:
        """With what has to be learnt from the rows of the training split."""
        return self

    def strata(self, index: Index) -> Array:
        """A number for each item. Each split gets its share of every number's items."""
        return np.full(len(index), -1)


class LabelTarget(Target):
    """One that is read from the items' labels, and predicted by a net with an output for each name."""

    names: tuple[str, ...]
    calibration: ClassVar[tuple[str, ...]] = ()  # The fields that `calibrated` sets.

    def calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """With whatever is set by a net's outputs for items that it has not trained on, such as thresholds."""
        return self

    def widened(self, outputs: ArrayLike, truth: ArrayLike, count: int) -> Self:
        """Return this calibrated target with room for the doubt that only `count` independent items or groups leave."""
        return self

    def calibrated_like(self, other: Self) -> Self:
        """Return this target with the calibration of one that was fitted on other rows of the same data."""
        own = {name: getattr(other, name) for name in self.calibration}
        return replace(self, **own)  # type: ignore[type-var]  # Every target is a dataclass.

    def cross_calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike, folds: Array) -> Self:
        """For scoring these very items: each field of the calibration has a row for each, set on the other folds."""
        outputs, truth, weights = map(np.asarray, (outputs, truth, weights))
        others = {fold: folds != fold for fold in set(folds.tolist())}
        each = {fold: self.calibrated(outputs[some], truth[some], weights[some]) for fold, some in others.items()}
        rows = {name: tuple(getattr(each[fold], name) for fold in folds.tolist()) for name in self.calibration}
        return replace(self, **rows)  # type: ignore[type-var]  # Every target is a dataclass.

    def prior(self) -> Array:
        """Return the outputs of a net that has learnt nothing yet."""
        return np.zeros(len(self.names), np.float32)

    @abstractmethod
    def is_labelled(self, encoded: Array) -> Array:
        """Whether each item has a label that can be used."""

    @abstractmethod
    def columns(self, outputs: ArrayLike) -> dict[str, Array]:
        """What `predict` makes of the net's outputs. Those of an input that cannot be read are NaN."""
