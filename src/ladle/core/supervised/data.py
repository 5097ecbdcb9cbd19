"""Data with labels to predict, in splits or in folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from ladle.console import log
from ladle.core.datamodule import TaskDataModule
from ladle.core.datamodule.settings import DataSettings
from ladle.data import SKIPPED, Array, Codec, Dataset, Index, LabelTarget, Reading
from ladle.data.index import in_natural_order
from ladle.data.splits import draw_splits
from ladle.data.splits.copies import joined
from ladle.errors import LadleError, counted, listed
from ladle.evaluation.columns import leaking_columns
from ladle.settings import Whole

MOST_FOLDS = 100


@dataclass(frozen=True, kw_only=True)
class SupervisedDataSettings(DataSettings):
    folds: Annotated[int, Ge(2), Le(MOST_FOLDS)] | str | None = None
    fold: Whole | None = None  # In the run of one fold, which tests on that fold.

    @property
    def shares(self) -> Mapping[str, float]:
        return super().shares if self.folds is None else {}


class SupervisedDataModule(TaskDataModule):
    """With `folds`, it trains on everything but a given test split, and has no validation split."""

    Settings = SupervisedDataSettings
    settings: SupervisedDataSettings
    takes_any_encoder = True

    def _index(self, decided: Reading) -> Index:
        return self.settings.open(self.source, self.settings.folds, decided)

    def _inferred(self, index: Index) -> Dataset:
        data = super()._inferred(index)
        if self.settings.fold is None and (columns := leaking_columns(data)):
            log.warning(
                f"The label can be told from a single column: {listed(columns)}. If that is not known before the label "
                "is, the scores are flattered: leave it out of data.input."
            )
        return data

    def infer_codec(self, index: Index) -> Codec:
        """All folds decode as the final fit does, to the same size or length, so that they can share features."""
        if self.settings.fold is not None:
            index = replace(index, splits=[split.replace("test", "train") for split in index.splits])
        return super().infer_codec(index)

    def placeholders(self, index: Index) -> Array:
        """Whether each item is of a given test split in which no label is usable, as where all are -1."""
        is_test = np.array(index.splits) == "test"
        tested = {label for label, own in zip(index.labels, is_test, strict=True) if own}
        others = {label for label, own in zip(index.labels, is_test, strict=True) if not own}
        return is_test & (
            self.settings.fold is None and self.are_placeholders(tested - {""}, others - {""}, is_test.sum())
        )

    def are_placeholders(self, tested: set[str], others: set[str], count: int) -> bool:
        """Given the labels of the test split and of the rest, and how many items are tested."""
        return len(tested) == 1 and count > 1 and tested.isdisjoint(others)

    def split(self, data: Dataset) -> Dataset:
        target = data.spec.target
        assert isinstance(target, LabelTarget)
        if not target.names:
            raise LadleError(f"{data.index.origin} has no labels. {data.index.how_to_label}")
        data = data.without(self.placeholders(data.index), "of the test split, whose labels only hold their places")
        data = data.without(~target.is_labelled(data.targets), "with no label")
        if self.settings.folds is None:
            return super().split(data)
        if self.split_runs:
            log.warning("The folds ignore the splits of earlier runs. What was trained there flatters the scores.")
        data = replace(data, splits=np.where(np.isin(data.splits, ("", "val")), "train", data.splits))
        return data if isinstance(self.settings.folds, str) else super().split(data)

    @cached_property
    def folds(self) -> Array:
        """The fold of each training item, numbered from 0."""
        data, asked = self.dataset, self.settings.folds
        rows = data.rows("train")
        if isinstance(asked, int):
            if (found := len(set(joined(data.copies, data.index.groups)[rows]))) < asked:
                raise LadleError(f"data.folds={asked} is more than the data's {found} groups or different items.")
            return self.folds_of(rows, asked)
        given = [data.index.groups[row] for row in rows]
        if "" in given:
            raise LadleError(f"data.folds={asked} gives no fold to {counted(given.count(''), 'item')}.")
        if not 2 <= len(names := in_natural_order(set(given))) <= MOST_FOLDS:
            raise LadleError(f"data.folds={asked} gives {counted(len(names), 'fold')}, and not 2 to {MOST_FOLDS}.")
        folds, copies = np.array([names.index(name) for name in given]), data.copies[rows]
        if parted := len(set(zip(copies, folds, strict=True))) - len(set(copies)):
            log.warning(f"{counted(parted, 'item')} can also be found in another fold, which flatters the scores.")
        return folds

    def index_of_fold(self, fold: int) -> Index:
        """The data with that fold as its test split, and without any given one."""
        splits = np.full(len(self.dataset.index), SKIPPED)
        splits[self.dataset.rows("train")] = np.where(self.folds == fold, "test", "train")
        return replace(self.dataset.index, splits=splits.tolist())

    @cached_property
    def pool(self) -> Array:
        """It is the same for all folds, so their features are computed once."""
        return super().pool if self.settings.fold is None else np.flatnonzero(self.dataset.splits != SKIPPED)

    def with_validation(self) -> Dataset:
        """The baseline is tuned on a validation split, so one is drawn for it where the run has none."""
        data = self.dataset
        if self.has_validation:
            return data
        groups = [""] * len(data.index) if isinstance(self.settings.folds, str) else data.index.groups
        together, shares = joined(data.copies, groups), {"val": self.settings.val_fraction}
        splits, _ = draw_splits(data.splits, self.strata(data), together, shares, self.settings.split_seed)
        if "val" not in splits:
            raise LadleError(
                f"{data.index.origin} has too few items of each kind for data.folds={self.settings.folds}."
            )
        return replace(data, splits=splits)
