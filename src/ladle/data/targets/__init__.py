"""A target says what is to be predicted. Each kind of answer has its own."""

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
        """Return the classes that an item with this label counts towards."""
        return [label] if label else []

    @abstractmethod
    def encode(self, index: Index) -> Encoded: ...

    def fitted(self, encoded: Array | DecodeOnDemand, train: Array) -> Self:
        """Return this target with what it has to learn from the rows of the training split."""
        return self

    def strata(self, index: Index) -> Array:
        """Return each item's stratum. Each split gets its share of every stratum's items."""
        return np.full(len(index), -1)


class LabelTarget(Target):
    """Such a target is read from the items' labels, and predicted by a net with an output for each name."""

    names: tuple[str, ...]
    calibration: ClassVar[tuple[str, ...]] = ()  # The fields that `calibrated` sets.

    def calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Return this target with its calibration, such as thresholds, set from a net's held-out outputs."""
        return self

    def widened(self, outputs: ArrayLike, truth: ArrayLike, count: int) -> Self:
        """Return this calibrated target with wider intervals, if `count` independent items or groups are too few."""
        return self

    def calibrated_like(self, other: Self) -> Self:
        """Return this target with the calibration of one that was fitted on other rows of the same data."""
        own = {name: getattr(other, name) for name in self.calibration}
        return replace(self, **own)  # type: ignore[type-var]  # Every target is a dataclass.

    def cross_calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike, folds: Array) -> Self:
        """Return this target with a calibration for each item, set on the other folds, to score these very items."""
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
        """Mark the items that have a usable label."""

    @abstractmethod
    def columns(self, outputs: ArrayLike) -> dict[str, Array]:
        """Turn the net's outputs into the columns of `predict`. An input that cannot be read has NaN outputs."""
