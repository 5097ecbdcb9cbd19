"""How a task that predicts labels scores its predictions, whether they are of the test or out of fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor

from ladle.data import Array, LabelTarget
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Figure
from ladle.tensors import Dataset

T = TypeVar("T", bound=LabelTarget)


@dataclass(frozen=True)
class Predictions(Generic[T]):
    target: T  # Calibrated on other items.
    outputs: Tensor
    rows: Array


class Baseline(NamedTuple):
    name: str
    outputs: Callable[[Array], Tensor]  # For some rows, like a net's.


@dataclass(frozen=True)
class Scorer(ABC, Generic[T]):
    data: Dataset

    @abstractmethod
    def baseline(self, data: Dataset) -> Baseline:
        """Fitted on the training split of the same items, and tuned on their validation split."""

    @abstractmethod
    def results(self, own: Predictions[T], baseline: Predictions[T]) -> Json:
        """The `test`, `interval` and `baseline` of `results.json`."""

    @abstractmethod
    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        """The score by which overfitting is told."""

    @abstractmethod
    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]: ...
