"""Divide labelled data into splits or into folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from annotated_types import Ge, Le
from torch import Tensor

from ladle import migrations
from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.core.data.settings import DataSettings
from ladle.core.supervised.scorer import Scorer
from ladle.data import SKIPPED, Array, Codec, Index, LabelTarget, Reading
from ladle.data.index import in_natural_order
from ladle.data.splits import draw_splits, history
from ladle.data.splits.copies import joined
from ladle.data.splits.earlier import earlier_splits
from ladle.data.splits.folds import draw_folds, kept_together
from ladle.data.store.parallel import chunked
from ladle.errors import LadleError, counted, listed
from ladle.evaluation.columns import leaking_columns
from ladle.files import writing
from ladle.inference import Chunker
from ladle.inference.engine import on_stored
from ladle.nets.encoders.rocket import Rocket
from ladle.nets.heads import HeadedNet
from ladle.nets.ngrams import TfidfHead
from ladle.settings import Whole
from ladle.tensors import Dataset

MOST_FOLDS = 100
NGRAM_SAMPLE, SERIES_SAMPLE = 50_000, 128
FOLDS = "folds/items.npy"
NEVER_TESTED = -1  # The fold of a history's first rows, and of items that an earlier run has used.


@dataclass(frozen=True, kw_only=True)
class SupervisedDataSettings(DataSettings):
    folds: Annotated[int, Ge(2), Le(MOST_FOLDS)] | str | None = None
    fold: Whole | None = None  # This is set in the inner run of a fold, which tests on that fold.

    @property
    def shares(self) -> Mapping[str, float]:
        return super().shares if self.folds is None else {}


class SupervisedData(TaskData):
    """With `folds`, it trains on everything but a given test split, and has no validation split."""

    Settings = SupervisedDataSettings
    settings: SupervisedDataSettings
    takes_any_encoder = follows_time = takes_weights = True

    @property
    def scorer(self) -> Scorer[Any]:
        raise NotImplementedError

    def fit_statistics(self, net: HeadedNet) -> None:
        """Count the n-grams of the training texts, or set rocket's thresholds, for a net that has them."""
        heads: Mapping[str, TfidfHead | None] = {"": net.ngrams} if net.joint is None else net.joint.by_text
        for name, ngrams in heads.items():
            if ngrams is not None and not ngrams.is_fitted:
                texts = self.dataset.of_input(name) if name else self.dataset
                ngrams.fit(texts.texts(texts.sample("train", NGRAM_SAMPLE)))
        if isinstance(rocket := net.encoder.body, Rocket) and not rocket.is_fitted:
            rocket.fit(self.dataset.examples(SERIES_SAMPLE))

    def outputs_of(self, net: HeadedNet, apply: Chunker, rows: Array) -> Tensor:
        """Return a net's outputs for some items, from the cached features if they have been computed for those."""
        if (features := self.features) is None or not features.has(rows):
            return torch.cat(list(on_stored(net, self.dataset, rows, apply, "Scoring")))
        parts = map(np.array, chunked(rows.tolist(), apply.size))
        pairs = ((torch.from_numpy(features.of(some)), self.dataset.inputs(some)) for some in parts)
        return torch.cat([apply(net.from_features, *pair) for pair in pairs])

    def _index(self, decided: Reading) -> Index:
        index = self.usable_ties(self.settings.open(self.source, self.settings.folds, decided))
        return replace(index, times=[]) if isinstance(self.settings.folds, str) else index

    def _inferred(self, index: Index) -> Dataset:
        data = super()._inferred(index)
        if self.settings.fold is None and not self.settings.final and (columns := leaking_columns(data)):
            log.warning(
                f"The label can be told from a single column: {listed(columns)}. If that is not known before the label "
                "is, the scores are flattered: leave it out of data.input."
            )
        return data

    def infer_codec(self, index: Index) -> Codec:
        """Infer the codec. All folds get the final fit's size or length, so that they can share cached features."""
        if self.settings.fold is not None:
            index = replace(index, splits=[split.replace("test", "train") for split in index.splits])
        return super().infer_codec(index)

    def placeholders(self, index: Index) -> Array:
        """Mark the items of a given test split whose labels are all placeholders, such as -1."""
        is_test = np.array(index.splits) == "test"
        tested = {label for label, own in zip(index.labels, is_test, strict=True) if own}
        others = {label for label, own in zip(index.labels, is_test, strict=True) if not own}
        return is_test & (
            self.settings.fold is None and self.are_placeholders(tested - {""}, others - {""}, is_test.sum())
        )

    def are_placeholders(self, tested: set[str], others: set[str], count: int) -> bool:
        """Say whether the labels of the `count` test items are placeholders, given the other splits' labels."""
        return len(tested) == 1 and count > 1 and tested.isdisjoint(others)

    def split(self, data: Dataset) -> Dataset:
        target = data.spec.target
        assert isinstance(target, LabelTarget)
        if not target.names:
            raise LadleError(f"{data.index.origin} has no labels. {data.index.how_to_label}")
        data = data.without(self.placeholders(data.index), "of the test split, whose labels only hold their places")
        data = data.without(~target.is_labelled(data.targets), "with no label")
        if data.index.weights:
            data = data.without(np.array(data.index.weights) == 0, "with a weight of 0")
        if self.settings.folds is None:
            return super().split(data)
        is_trained = np.isin(data.splits, ("", "val"))
        if self.settings.fold is None:
            is_trained |= (data.splits == "test") & self._used_before(data)
        data = replace(data, splits=np.where(is_trained, "train", data.splits))
        if isinstance(self.settings.folds, str):
            return data.without_leaks(data.copies, "with a copy in another fold")
        return super().split(data)

    def _used_before(self, data: Dataset) -> Array:
        """Mark the items that an earlier run was trained or selected on, with their groups and their copies."""
        together = data.copies if isinstance(self.settings.folds, str) else joined(data.copies, data.index.groups)
        return np.isin(together, together[np.isin(earlier_splits(data, together, self.seen_before), ("train", "val"))])

    @cached_property
    def folds(self) -> Array:
        """The fold of each training item, numbered from 0, or `NEVER_TESTED`."""
        data, asked, rows = self.dataset, self.settings.folds, self.dataset.rows("train")
        if self._recorded_run is not None and (file := self._recorded_run / FOLDS).exists():
            return np.load(file)
        folds, is_new = np.full(len(rows), NEVER_TESTED), np.ones(len(rows), bool)
        if self._recorded_run is None:
            with muted():
                is_new = ~self._used_before(data)[rows]
        folds[is_new] = self._drawn_folds(rows[is_new], asked) if isinstance(asked, int) else self._given(rows[is_new])
        return folds

    def _drawn_folds(self, rows: Array, count: int) -> Array:
        data, groups = self.dataset, np.array(self.dataset.index.groups)[rows]
        if data.index.times:
            together = history.in_order(data.times[rows], groups, self.settings.split_seed)
        elif self._recorded_run and not migrations.read(self._recorded_run, "run")["finds_ties"]:
            together = kept_together(joined(data.copies, list(data.plain.store.hashes))[rows], groups)
        else:
            together = joined(data.copies[rows], groups)
        if (found := len(set(together.tolist())) - bool(data.index.times)) < count:
            raise LadleError(f"data.folds={count} is more than the data's {found} groups or different items.")
        if not data.index.times:
            return draw_folds(self.strata(data)[rows], together, count, self.settings.split_seed)
        log.info("The rows are a history, so each fold is tested after learning from the earlier ones.")
        return history.cut(together, np.full(count + 1, len(rows) / (count + 1))) - 1

    def _given(self, rows: Array) -> Array:
        given, asked = [self.dataset.index.groups[row] for row in rows], self.settings.folds
        if "" in given:
            raise LadleError(f"data.folds={asked} gives no fold to {counted(given.count(''), 'item')}.")
        if not 2 <= len(names := in_natural_order(set(given))) <= MOST_FOLDS:
            raise LadleError(f"data.folds={asked} gives {counted(len(names), 'fold')}, and not 2 to {MOST_FOLDS}.")
        return np.array([names.index(name) for name in given])

    def keep(self, run: Path) -> None:
        super().keep(run)
        if self.settings.folds is not None and self.settings.fold is None:
            with writing(run / FOLDS) as file:
                np.save(file, self.folds)

    def index_of_fold(self, fold: int) -> Index:
        """Return the data with that fold as its test split, and without any given one or anything later in time."""
        data, rows = self.dataset, self.dataset.rows("train")
        splits = np.full(len(data.index), SKIPPED)
        splits[rows] = np.where(self.folds == fold, "test", "train")
        if data.index.times:
            splits[rows[self.folds > fold]] = SKIPPED
            apart = np.where(history.overlapping(data.times, splits == "train", splits == "test"), SKIPPED, splits)
            splits = apart if {"train", "test"} <= set(apart.tolist()) else splits
        return replace(data.index, splits=splits.tolist())

    @cached_property
    def pool(self) -> Array:
        """The rows whose features are cached. All folds have the same, so the features are computed once."""
        return super().pool if self.settings.fold is None else np.flatnonzero(self.dataset.splits != SKIPPED)

    def with_validation(self) -> Dataset:
        """Return the dataset with a validation split for tuning the baseline, drawing one if the run has none."""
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
