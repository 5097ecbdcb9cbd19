"""What a task is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ladle.core.datamodule import TaskDataModule
from ladle.core.module import TaskModule
from ladle.data import Dataset
from ladle.files import Json
from ladle.inference import Model
from ladle.report import Figure, Summary

Module = TypeVar("Module", bound=TaskModule)
Trained = TypeVar("Trained", bound=Model)


@dataclass(frozen=True)
class Task(Generic[Module, Trained]):
    module: type[Module]
    data: type[TaskDataModule]
    model: type[Trained]
    # The test's part of `results.json`, and its figures. It is given the run's folder.
    conclude: Callable[[Trained, Module, Path], tuple[Json, list[Figure]]]
    summary: Callable[[Json], Summary]
    # The figures of a split, for `ladle report`.
    figures: Callable[[Trained, Dataset, str, Path], list[Figure]]
    # The model as it is saved: with whatever is set on validation data, such as a threshold.
    calibrate: Callable[[Trained, Module], Trained] = lambda model, module: model
