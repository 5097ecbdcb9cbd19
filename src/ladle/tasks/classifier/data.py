"""Labelled data, balanced when its classes are far from even."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ladle.console import log
from ladle.core import DataSettings, TaskDataModule
from ladle.data import Array, Dataset
from ladle.data.streams.samplers import BalancedSampler, Sampler
from ladle.errors import LadleError, listed
from ladle.settings import defaults

IMBALANCE = 5


@dataclass(frozen=True, kw_only=True)
class ClassifierDataSettings(DataSettings):
    balance: Literal["auto", "none", "sampling", "weights"] = defaults("task/classifier")["data"]["balance"]


class ClassifierDataModule(TaskDataModule):
    Settings = ClassifierDataSettings
    settings: ClassifierDataSettings
    takes_text = True

    def split(self, data: Dataset) -> Dataset:
        origin = data.index.origin
        if not data.spec.classes:
            raise LadleError(f"{origin} has no labels. {data.index.how_to_label}")
        data = data.without(data.labels == "", "with no label")
        trained = sorted(set(data.labels[data.trainable]))
        if len(trained) < 2:
            found = f"only the class '{trained[0]}'" if trained else "nothing"
            raise LadleError(f"{origin} has {found} to train on. A classifier needs at least two classes.")
        data = super().split(data)
        if untrained := sorted(set(data.spec.classes) - set(data.labels[data.rows("train")])):
            log.warning(f"No training items, so never predicted: {listed(untrained)}.")
        return data

    def strata(self, data: Dataset) -> Array:
        return data.targets

    @cached_property
    def class_counts(self) -> Array:
        """The training items of each class."""
        return np.bincount(self.dataset.targets[self.dataset.rows("train")], minlength=len(self.spec.classes))

    @property
    def imbalance(self) -> float:
        return float(self.class_counts.max() / self.class_counts[self.class_counts > 0].min())

    @property
    def is_imbalanced(self) -> bool:
        return self.imbalance > IMBALANCE

    @cached_property
    def balance(self) -> str:
        if self.settings.balance != "auto":
            return self.settings.balance
        if not self.is_imbalanced:
            return "none"
        log.info(f"The classes are uneven ({self.imbalance:.1f} to 1), so each is sampled equally often.")
        return "sampling"

    @cached_property
    def sampler(self) -> Sampler:
        given = self.dataset.rows("train"), self.settings.batch_size, self.seed
        return BalancedSampler(*given, self.dataset.targets) if self.balance == "sampling" else Sampler(*given)
