"""A classifier's items have a class or tags. Classes are balanced when they are far from even."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ladle.console import log
from ladle.core.supervised.data import SupervisedData, SupervisedDataSettings
from ladle.data import SKIPPED, Array, Classes, Codec, Index, Spec, Tags, Target
from ladle.data.shards.members import Members
from ladle.data.splits.history import sorts_classes
from ladle.data.stream import BalancedStream, Stream
from ladle.data.targets.classes import UNEVEN
from ladle.data.targets.guessing import tag_separator, why_regression
from ladle.errors import LadleError, listed
from ladle.settings import defaults
from ladle.tasks.classifier.class_results import ClassScorer
from ladle.tasks.classifier.tag_results import TagScorer
from ladle.tensors import Dataset

LEAST_LABELS = 25


@dataclass(frozen=True, kw_only=True)
class ClassifierDataSettings(SupervisedDataSettings):
    balance: Literal["auto", "none", "sampling", "weights"] = defaults("task/classifier")["data"]["balance"]
    classes: list[str | int] | None = None


class ClassifierData(SupervisedData):
    Settings = ClassifierDataSettings
    settings: ClassifierDataSettings

    def infer_target(self, index: Index, codec: Codec) -> Target:
        if self.settings.classes is not None:
            return _named_classes(index, self.settings.classes)
        if (placeholders := self.placeholders(index)).any():
            index = index.only(~placeholders)
        if self.settings.force_labels:
            return Classes.infer(index)
        if reason := why_regression(index, whole_numbers=True):
            raise LadleError(
                f"The labels of {index.origin} are continuous amounts, and not classes: {reason}. "
                "Use recipe=regressor, or set data.force_labels=true to take each value as a class."
            )
        separator = tag_separator(index)
        if separator is not None and index.weights:
            raise LadleError("data.weight is for one class to an item, or for numbers, and these labels are tags.")
        return Classes.infer(index) if separator is None else Tags.infer(index, separator)

    def usable_ties(self, index: Index) -> Index:
        """Drop automatically detected groups and times if a split along them would leave out whole classes."""
        if index.found_group and len(set(zip(index.groups, index.labels, strict=True))) == len(set(index.labels)):
            index = index.without_found_groups()
        if index.times and not self.settings.time and sorts_classes(np.nan_to_num(index.times), np.array(index.labels)):
            log.info("The classes were recorded one after another, so the rows are split at random and not by time.")
            index = replace(index, times=[])
        return super().usable_ties(index)

    def are_placeholders(self, tested: set[str], others: set[str], count: int) -> bool:
        return bool(tested and others) and tested.isdisjoint(others)

    def split(self, data: Dataset) -> Dataset:
        if self.settings.classes and not self.needs_training(data):  # The others stand by, for `to_label.csv`.
            splits = np.where((data.targets >= 0) & data.trainable, "train", "test")
            return replace(data, splits=np.where(data.splits == SKIPPED, SKIPPED, splits))
        if self.settings.classes:  # Photos with no label are expected here, so they bring no warning.
            data = replace(data, splits=np.where(data.targets < 0, SKIPPED, data.splits))
        data = super().split(data)
        trained = {
            name
            for label in set(data.labels[data.rows("train")].tolist())
            for name in data.spec.target.classes_in(label)
        }
        if len(trained) < 2 and isinstance(data.spec.target, Classes):
            found = f"only the class '{trained.pop()}'" if trained else "nothing"
            raise LadleError(
                f"{data.index.origin} has {found} to train on. A classifier needs at least two classes. "
                f"{data.index.how_to_label}"
            )
        if (untrained := sorted(set(data.spec.classes) - trained)) and not self.settings.classes:
            log.warning(f"No training items, so never predicted: {listed(untrained)}.")
        return data

    def _inferred(self, index: Index) -> Dataset:
        data = super()._inferred(index)
        if not isinstance(classes := data.spec.target, Classes) or self.settings.classes:  # A few labels are no census.
            return data
        counts = np.bincount(data.targets[data.rows("train")], minlength=len(classes.names))
        return replace(data, spec=Spec(data.codec, replace(classes, shares=tuple((counts / counts.sum()).tolist()))))

    def needs_training(self, data: Dataset) -> bool:
        """Named classes need no labels. With too few to hold some out, all are learnt from, and no score is claimed."""
        labelled = data.targets[(data.splits != SKIPPED) & (np.array(data.index.splits) != "test")]
        return not self.settings.classes or (len(own := labelled[labelled >= 0]) >= LEAST_LABELS and np.ptp(own) > 0)

    def strata(self, data: Dataset) -> Array:
        return super().strata(data) if isinstance(data.spec.target, Tags) else data.targets

    @property
    def has_tags(self) -> bool:
        return isinstance(self.spec.target, Tags)

    @cached_property
    def class_counts(self) -> Array:
        """The number of training items in each class."""
        return np.bincount(self.dataset.targets[self.dataset.rows("train")], minlength=len(self.spec.classes))

    @property
    def imbalance(self) -> float:
        return float(self.class_counts.max() / self.class_counts[self.class_counts > 0].min())

    @property
    def is_imbalanced(self) -> bool:
        return not (self.has_tags or self.settings.classes) and self.imbalance > UNEVEN

    @cached_property
    def balance(self) -> str:
        if self.has_tags and self.settings.balance not in ("auto", "none"):
            raise LadleError(
                "data.balance is for one class to an item. Each tag gets a threshold that suits its share."
            )
        if self.settings.balance != "auto":
            return self.settings.balance
        if not self.is_imbalanced or getattr(self.spec.target, "has_threshold", False):
            return "none"
        if isinstance(self.dataset.index.items, Members):  # Sampling would have each rank read from all shards.
            log.info(f"The classes are uneven ({self.imbalance:.1f} to 1), so the rare ones weigh more.")
            return "weights"
        log.info(f"The classes are uneven ({self.imbalance:.1f} to 1), so each is sampled equally often.")
        return "sampling"

    @cached_property
    def main_stream(self) -> Stream:
        given = self.dataset.rows("train"), self.settings.batch_size, self.seed
        return BalancedStream(*given, self.dataset.targets) if self.balance == "sampling" else super().main_stream

    @property
    def scorer(self) -> ClassScorer | TagScorer:
        return TagScorer(self.dataset) if self.has_tags else ClassScorer(self.dataset, self.is_imbalanced)

    @cached_property
    def _can_rank(self) -> bool:
        """Whether there are two classes, and any validation split has both."""
        validated = set(self.dataset.labels[self.dataset.rows("val")]) or self.spec.classes
        return len(self.spec.classes) == len(validated) == 2

    @property
    def usual_monitor(self) -> str | None:
        if not self.is_imbalanced:
            return None
        has_positive = getattr(self.spec.target, "positive", None) is not None
        return "average_precision" if has_positive and self._can_rank else "balanced_accuracy"

    def check_monitor(self, name: str) -> None:
        if name in ("roc_auc", "average_precision") and not self._can_rank:
            raise LadleError(f"task.monitor={name} needs exactly two classes, both in the validation split.")

    def evidence(self, monitor: str) -> float:
        """Return the effective number of validation items. A class-balanced score rests on the rare classes."""
        if self.has_tags or monitor in ("accuracy", "loss"):
            return super().evidence(monitor)
        counts = np.unique(self.dataset.labels[self.dataset.rows("val")], return_counts=True)[1]
        return min(super().evidence(monitor), len(counts) ** 2 / (1 / counts).sum())


def _named_classes(index: Index, given: list[str | int]) -> Classes:
    """Return the classes of `data.classes`. Any other label, such as the name of a folder of photos, counts as none."""
    spellings = {label.casefold(): label for label in index.classes}
    names = tuple(spellings.get(str(name).casefold(), str(name)) for name in given)
    if len(set(names)) < max(2, len(names)):
        raise LadleError(f"data.classes should have two or more different names, such as [daisy,rose], not {given}.")
    if others := [label for label in index.classes if label not in names]:
        log.warning(f"These labels are not among data.classes, so their photos count as unlabelled: {listed(others)}.")
    return Classes(names)
