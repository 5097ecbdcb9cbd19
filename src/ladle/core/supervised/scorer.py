"""Score a supervised task's predictions, whether they are of the test split or out of fold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor

from ladle.data import Array, LabelTarget
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Figure
from ladle.tensors import Dataset

T = TypeVar("T", bound=LabelTarget)


@dataclass(frozen=True)
class Predictions(Generic[T]):
    target: T  # It is calibrated on other items than these.
    outputs: Tensor
    rows: Array


@dataclass(frozen=True)
class Scorer(ABC, Generic[T]):
    data: Dataset

    @abstractmethod
    def results(self, own: Predictions[T], baseline: Predictions[T]) -> Json:
        """Return the `test`, `interval` and `baseline` entries of `results.json`."""

    @abstractmethod
    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        """Return the score on some training items, which is compared with the test's to detect overfitting."""

    @abstractmethod
    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]: ...
