"""A `Task` ties data, module, model and results together. Nothing here imports Lightning, which only a module needs."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from torch import Tensor

from ladle.core.data import TaskData
from ladle.data import Array
from ladle.errors import unknown
from ladle.files import Json
from ladle.inference import Model
from ladle.nets import Net
from ladle.report import Figure, Summary
from ladle.tensors import Dataset

if TYPE_CHECKING:
    from ladle.core.module import TaskModule
    from ladle.learners import Learner

Data = TypeVar("Data", bound=TaskData)
Trained = TypeVar("Trained", bound=Model)


class Verdict(NamedTuple):
    """This is how well a candidate has done on some held-out items."""

    monitor: str
    score: float
    losses: Tensor  # Each item has one, from which it can be told whether a gap between candidates is chance.


@dataclass(frozen=True)
class Comparison(Generic[Data]):
    """A task says by these how `net=auto` compares its candidates."""

    # It takes a candidate's config, some data and each training item's fold. It returns the outputs for the items
    # that are in a fold, each from a fit that has not seen it, and a net on which to time predictions.
    cross_validate: Callable[[Json, Data, Array], tuple[Tensor, Net]]
    judge: "Callable[[Learner[Data], Tensor, Array], Verdict]"  # It takes such outputs, and their rows.


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Data, Trained]):
    data: type[Data]
    model: type[Trained]
    module: "str | type[TaskModule]"  # Its LightningModule, which may be named as `package.file:Class`.
    monitors: Mapping[str, int]  # Its usual validation scores, the default first, with 1 where higher is better.
    # It returns a learner that takes no gradient step, if the config or the data calls for one.
    learner: "Callable[[Json, Data], Learner[Data] | None]" = lambda config, data: None
    comparison: Comparison[Data] | None = None  # Without one, net=auto takes the first candidate that suits the data.
    # It returns the model as it is saved, with whatever is set on validation data, such as a threshold.
    calibrate: "Callable[[Trained, Learner[Data]], Trained]" = lambda model, learner: model
    # It tests the model, given the run's folder, and returns its part of `results.json` and its figures.
    conclude: "Callable[[Trained, Learner[Data], Path], tuple[Json, list[Figure]]]"
    summary: Callable[[Json], Summary]
    figures: Callable[[Trained, Dataset, str, Path], list[Figure]]  # It draws a split, for `ladle report`.

    @property
    def module_class(self) -> "type[TaskModule]":
        return pkgutil.resolve_name(self.module) if isinstance(self.module, str) else self.module


def checked_monitor(asked: str, monitors: Mapping[str, int], data: TaskData | None) -> str:
    """Return the score that `task.monitor` names. With auto, it is the one that suits the data, or else the first."""
    if asked == "auto":
        return (data and data.usual_monitor) or next(iter(monitors))
    if (name := asked.removeprefix("val/")) not in monitors:
        raise unknown("task.monitor", name, monitors)
    if data:
        data.check_monitor(name)
    return name
