"""Turn a source into a `Dataset`: index it, pick its codec and its target, decode it, and split it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from ladle import code_files, migrations
from ladle.console import log
from ladle.core.data.settings import DataSettings
from ladle.data import Array, Classes, Index, Reading, Record, Spec, Target
from ladle.data.codecs import Codec, SavedFiles
from ladle.data.codecs.registry import inherited_codec
from ladle.data.splits import SKIPPED, draw_splits, history, straddling
from ladle.data.splits.copies import joined
from ladle.data.splits.earlier import earlier_splits, seen_by
from ladle.data.splits.folds import draw_folds, first_folds, kept_together
from ladle.data.splits.seen import Seen
from ladle.data.targets.guessing import tag_separator, why_regression
from ladle.errors import LadleError, counted, listed
from ladle.files import Json
from ladle.tensors import Dataset

LEAST_STRATUM = 10


class DatasetBuilder:
    """Build a `Dataset` in stages. A task changes a stage by overriding its method."""

    takes_any_encoder: ClassVar[bool] = False  # Whether its net starts with an `Encoder`, and so can read text.
    follows_time: ClassVar[bool] = False  # Whether it tests a history on its latest rows.
    takes_weights: ClassVar[bool] = False

    def __init__(
        self,
        source: object,
        settings: DataSettings,
        parent_runs: Sequence[Path],
        recorded_run: Path | None,
        limits: Mapping[str, float],
    ) -> None:
        """Items keep the splits that they had in `parent_runs`. The data has to be that of any `recorded_run`.

        `limits` cuts splits down to a number of batches, or to a share.
        """
        super().__init__()
        self.source, self.settings = source, settings
        self._parent_runs, self._recorded_run, self._limits = parent_runs, recorded_run, limits

    @cached_property
    def dataset(self) -> Dataset:
        if self._recorded_run is not None:
            return self._restored(self._recorded_run)
        return self._inferred(self._index(self.settings.decided(None)))

    def _index(self, decided: Reading) -> Index:
        return self.usable_ties(self.settings.open(self.source, decided=decided))

    def usable_ties(self, index: Index) -> Index:
        """Return the index with only those groups and times that this task's splits should follow."""
        if index.weights and not self.takes_weights:
            raise LadleError("data.weight is for the classifier and the regressor.")
        if index.times and self.settings.time and not self.follows_time:
            raise LadleError("data.time is for the classifier, the regressor and the anomaly task.")
        return index if self.follows_time else replace(index, times=[])

    def _restored(self, run: Path) -> Dataset:
        kept = SavedFiles(run / "borrowed", lambda: self.settings.encoder)
        about, record = migrations.read(run, "run"), Record.read(run)
        spec = Spec.from_json(code_files.kept_in(run, about["spec"]), kept)
        decided = replace(self.settings.decided(spec), finds_ties=about["finds_ties"])
        data = record.relabel(self.decode(self._index(decided), spec))
        if differences := record.differences(data):
            raise LadleError(f"The data is not what this run was trained on: {'; '.join(differences)}.")
        return record.restore(data)

    def _inferred(self, index: Index) -> Dataset:
        own = self.infer_codec(index)
        codec = next(filter(None, (_codec_to_inherit(parent, own) for parent in self._parent_runs)), own)
        spec = Spec(codec, self.infer_target(index, codec))
        if index.target_images and spec.output is codec:
            raise LadleError(
                "data.target is for recipe=segmenter and recipe=autoencoder/image_to_image. "
                "Labels are named by data.label."
            )
        data = self.split(self.decode(index, spec))
        if not self.needs_training(data):
            return data
        data = self._limited(data)
        counts = data.counts()
        if lacking := [split for split in ("train", *self.settings.shares) if not counts[split]]:
            kinds = "groups" if any(index.groups) else "times" if index.times else "items"
            raise LadleError(
                f"{index.origin} has too few items: none is left for the {lacking[0]} split. "
                f"Training, validation and test take at least three different {kinds} of a kind."
            )
        log.info("Items: {train:,} for training, {val:,} for validation, {test:,} for the test.".format(**counts))
        if count := int(data.lookalikes.sum()):
            log.warning(
                f"{count:,} items look so alike that they may be copies, but they are too many to keep in one split. "
                "If they are copies, the scores are flattered. data.group says which items belong together."
            )
        return data.fitted(keep_codec=codec is not own)

    def _limited(self, data: Dataset) -> Dataset:
        splits = data.splits.copy()
        for split, limit in self._limits.items():
            rows = self.in_order_of_keeping(data, split)
            count = limit * self.settings.batch_size if isinstance(limit, int) else math.ceil(limit * len(rows))
            splits[rows[count:]] = SKIPPED
        return replace(data, splits=splits)

    def in_order_of_keeping(self, data: Dataset, split: str) -> Array:
        """Order a split's rows so that the first few are a usable split too. A limit never drops unlisted rows."""
        return data.sample(split, len(data.index))

    def infer_codec(self, index: Index) -> Codec:
        codec = self.settings.codec(index)
        if codec.layout == "tokens" and not self.takes_any_encoder:
            raise LadleError(f"{index.origin} is text, which only a classifier takes, or a regressor or a metric.")
        return codec

    def decode(self, index: Index, spec: Spec) -> Dataset:
        return Dataset.decode(index, spec)

    def needs_training(self, data: Dataset) -> bool:
        """Say whether to train. A task whose net is usable as it comes may say no, and then tests on all items."""
        return True

    def infer_target(self, index: Index, codec: Codec) -> Target:
        if not self.settings.force_labels and (
            why_regression(index, whole_numbers=False) or tag_separator(index) is not None
        ):
            raise LadleError(
                f"The labels of {index.origin}, such as {listed(index.classes, 3)}, are not one class to an item. "
                "Set data.label to another column or to none, or data.force_labels=true to take each as a class."
            )
        return Classes.infer(index)

    @property
    def spec(self) -> Spec:
        return self.dataset.spec

    @cached_property
    def has_validation(self) -> bool:
        return "val" in self.dataset.splits

    def split(self, data: Dataset) -> Dataset:
        """Draw the missing splits: the latest rows of a history, or else class by class. Groups stay together."""
        groups, copied = np.array(data.index.groups), "with a copy in another split"
        if name := data.index.found_group:
            log.info(
                f"Rows of one {name} stay in one split, so the scores are for new ones. data.group=none undoes it."
            )
            data = data.without_leaks(joined(groups), f"whose {name} is in another split too")
        if shared := straddling(data.splits, joined(groups)):
            (earlier, later), rows = next(iter(shared.items()))
            raise LadleError(
                f"The {earlier} and {later} splits share the groups {listed(np.unique(groups[rows]), 3)}. "
                "Mend the splits, or set data.group=none."
            )
        data = data.without_leaks(data.copies, copied)  # First, so that a split that it empties is drawn anew.
        if data.index.times and any(split not in data.splits for split in self.settings.shares):
            return self._split_by_time(data, groups).without_leaks(data.copies, copied)
        splits, too_small = self.draw(data, self.strata(data), groups, data.copies)
        if names := [data.spec.classes[target] for target in too_small if 0 <= target < len(data.spec.classes)]:
            log.warning(
                f"{counted(len(names), 'class', 'classes')} too small to split, kept in training: {listed(names)}."
            )
        return replace(data, splits=splits).without_leaks(data.copies, copied)

    def _split_by_time(self, data: Dataset, groups: Array) -> Dataset:
        column = listed((data.index.reading or Reading()).time_names())
        log.info(f"The rows are a history, so the latest by {column} are held out. data.time=none undoes it.")
        trained = (earlier_splits(data, joined(groups), self.seen_before) == "train") & (data.splits != SKIPPED)
        turns = history.in_order(data.times, groups, self.settings.split_seed)
        splits = history.latest_held_out(data.splits, turns, self.settings.shares, trained)
        is_drawn = data.trainable & (splits != "train")
        apart = np.where(history.overlapping(data.times, splits == "train", is_drawn), SKIPPED, splits)
        return replace(data, splits=apart if set(splits.tolist()) <= set(apart.tolist()) else splits)

    @property
    def holds_out_latest(self) -> bool:
        """Whether rows were held out for being the latest, so that the model to save should learn from them too."""
        given = self.dataset.index
        return bool(given.times) and not self._limits and any(one not in given.splits for one in self.settings.shares)

    def draw(
        self, data: Dataset, strata: Array, groups: Array, copies: Array | None = None, least: int = 1
    ) -> tuple[Array, list[int]]:
        settings, earlier = self.settings, None
        if self.seen_before and settings.shares:
            earlier = earlier_splits(data, joined(groups), self.seen_before)
        together = groups if copies is None else joined(copies, groups)
        return draw_splits(data.splits, strata, together, settings.shares, settings.split_seed, least, earlier)

    @cached_property
    def seen_before(self) -> dict[Path, Seen]:
        """The items of the runs and models that this one builds on."""
        return seen_by(self._parent_runs, self.settings.splits)

    def keep(self, run: Path) -> None:
        """Record in a run's folder what it needs to get the same splits again."""
        Record.write(run, self.dataset)
        Seen.of(self.dataset, self.seen_before.values()).write(run)

    def strata(self, data: Dataset) -> Array:
        """Return each item's stratum for splitting. Strata that are too small to split are pooled as -1."""
        strata = data.spec.target.strata(data.index)
        _, place, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        return np.where(sizes[place] >= LEAST_STRATUM, strata, -1)

    def folds_of(self, rows: Array, count: int) -> Array:
        """Return a fold for each of `rows`, stratified and with groups kept together, like the splits."""
        data = self.dataset
        together = kept_together(data.copies[rows], np.array(data.index.groups)[rows])
        return draw_folds(self.strata(data)[rows], together, count, self.settings.split_seed)

    def held_out(self, rows: Array, count: int, enough: int) -> Array:
        """Return folds for tuning: as many of `count` as hold `enough` rows, or for a history one of the latest.

        The rows that are never held out get -1.
        """
        if self.dataset.index.times:
            times = self.dataset.times[rows]
            if (is_late := times > np.quantile(times, 1 - 1 / count)).any():
                return np.where(is_late, 0, -1)
        return first_folds(self.folds_of(rows, count), enough)


def _codec_to_inherit(parent: Path, own: Codec) -> Codec | None:
    kinds: tuple[Literal["model", "run"], ...] = "model", "run"
    saved: Json = next(
        (migrations.read(parent, kind)["spec"] for kind in kinds if (parent / f"{kind}.json").is_file()), {}
    )
    is_alike = saved.get("modality") == own.modality == "vector"
    return inherited_codec(Spec.from_json(saved).codec, own) if is_alike else None
