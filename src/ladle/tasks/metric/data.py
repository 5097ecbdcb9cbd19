"""Data split by identity, so that nobody in validation or the test is trained on."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ladle.console import log
from ladle.core.data import TaskData
from ladle.core.data.settings import DataSettings
from ladle.data import SKIPPED, SPLITS, Array, Classes, Index, Spec, Stream, by_class
from ladle.data.labels import among
from ladle.errors import LadleError, counted
from ladle.inference.features import CachedFeatures
from ladle.nets.encoders import Encoder
from ladle.settings import Count
from ladle.tasks.metric.identification.picking import with_subjects
from ladle.tasks.metric.stream import IdentityStream
from ladle.tasks.metric.verification.identities import Identities
from ladle.tasks.metric.verification.pair_files import find_pairs, read_pairs, set_aside
from ladle.tasks.metric.verification.pairs import Pairs
from ladle.tasks.metric.verification.trial import Trial, can_be_scored
from ladle.tensors import Dataset

TRIAL_RUN = 6  # A selection takes so many items of an identity at a time.
LEAST_IDENTITIES = 2  # In each split, with two images each.
LEAST_TO_CALIBRATE = 30  # Identities. With fewer, a net's own threshold is the better one.


@dataclass(frozen=True, kw_only=True)
class MetricDataSettings(DataSettings):
    pairs: str | None = None
    per_identity: Count | None = None


class MetricData(TaskData):
    """The spec's classes are the training identities. There are none if the data is unlabelled."""

    Settings = MetricDataSettings
    settings: MetricDataSettings
    takes_any_encoder = True

    def usable_ties(self, index: Index) -> Index:
        """A column that recurs is likely to say the identity again, and identities are kept apart anyway."""
        return super().usable_ties(index.without_found_groups())

    @property
    def labels_pick_subjects(self) -> bool:
        """Not under a protocol of pairs, where that would give away who is meant to match."""
        return not self.settings.pairs

    def decode(self, index: Index, spec: Spec) -> Dataset:
        if spec.codec.place_length:
            net = {key: value for key, value in (self.settings.net or {}).items() if key != "embedding_size"}
            encoder = Encoder(spec, net).eval() if self.settings.onnx else None
            index, features = with_subjects(index, encoder, spec.codec, self.labels_pick_subjects)
            if features is not None:
                self.features = CachedFeatures(np.arange(len(index)), features)
        return Dataset.decode(index, spec)

    @property
    def _has_own_threshold(self) -> bool:
        return self.settings.onnx is not None and self.settings.onnx.preprocessing.threshold is not None

    def needs_training(self, data: Dataset) -> bool:
        return "train" in data.splits or not self._has_own_threshold

    def split(self, data: Dataset) -> Dataset:
        if not data.index.classes:
            if self.settings.pairs:
                raise LadleError("data.pairs needs a folder for each identity, to keep its people out of training.")
            if self._has_own_threshold:
                return _all_for_the_test(data, data.splits != SKIPPED)
            log.info("The data has no labels, so each item is matched with changed views of itself.")
            return super().split(data)

        data = data.without(data.labels == "", "with no identity")
        data = self._with_test_pairs(data, self.settings.pairs) if self.settings.pairs else data
        if any(among(data.labels[data.rows(a)], data.labels[data.rows(b)]).any() for a, b in combinations(SPLITS, 2)):
            log.warning("The given splits share identities, so new ones are drawn by identity.")
            keep = np.isin(data.splits, [SKIPPED, "test"] if self.settings.pairs else [SKIPPED])
            data = replace(data, splits=np.where(keep, data.splits, ""))

        everyone = np.arange(len(data.index))
        matchable = Identities.of(data, usable := everyone[data.splits != SKIPPED]).matchable()
        matchable = np.isin(everyone, usable[matchable])
        if self._has_own_threshold and len(set(data.labels[matchable & data.trainable])) < LEAST_TO_CALIBRATE:
            return _all_for_the_test(data, data.splits == "test" if self.settings.pairs else data.splits != SKIPPED)
        self._require_enough(data, matchable)
        splits, _ = self.draw(data, matchable, data.labels, least=LEAST_IDENTITIES)

        is_held_out = np.isin(data.copies, data.copies[np.isin(splits, SPLITS[1:])])
        splits = replace(data, splits=splits).without(is_held_out & (splits == "train"), "also held out").splits

        # An identity with one image has nothing to teach about what stays the same. Held out, it is a stranger.
        _, who, images = np.unique(data.labels, return_inverse=True, return_counts=True)
        if (single := (splits == "train") & (images[who] == 1)).any():
            log.info(f"Not training on {counted(int(single.sum()), 'identity', 'identities')} with only one image.")
        data = replace(data, splits=np.where(single, SKIPPED, splits))
        people = {split: np.unique(data.labels[data.rows(split)]).tolist() for split in SPLITS}
        counts = [f"{len(names):,}" for names in people.values()]
        log.info("Identities: {} for training, {} for validation, {} for the test.".format(*counts))
        return data.with_target(Classes(tuple(people["train"]), data.index.integer_labels))

    def in_order_of_keeping(self, data: Dataset, split: str) -> Array:
        """A few items of each identity, from the most photographed on, so that there are pairs of both kinds."""
        rows = super().in_order_of_keeping(data, split)
        if split == "test" and self.settings.pairs:
            return rows[:0]
        people = sorted(by_class(rows, np.unique(data.labels, return_inverse=True)[1]), key=len, reverse=True)
        return np.concatenate([own[:4] for own in people] + [own[4:] for own in people])

    def _with_test_pairs(self, data: Dataset, file: str) -> Dataset:
        path = find_pairs(file, data)
        pairs = read_pairs(path, data)
        tested = among(data.labels, data.labels[np.append(pairs.a, pairs.b)]) & (data.splits != SKIPPED)
        aside = ~tested & (among(data.labels, set_aside(path)) | (data.splits == "test"))
        others = f", and {len(set(data.labels[aside])):,} more from the test's side" if aside.any() else ""
        log.info(f"Removed from training: {len(set(data.labels[tested])):,} identities in {path.name}{others}.")
        return replace(data, splits=np.where(tested, "test", np.where(aside, SKIPPED, data.splits)))

    def _require_enough(self, data: Dataset, matchable: Array) -> None:
        found = len(set(data.labels[matchable & data.trainable]))
        needed = LEAST_IDENTITIES * (1 + sum(split not in data.splits for split in self.settings.shares))
        if found < needed:
            apart = " in different groups" if any(data.index.groups) else ""
            raise LadleError(
                f"{data.index.origin} has {counted(found, 'identity', 'identities')} with two or more different "
                f"images{apart} to draw on, and at least {needed} are needed: {LEAST_IDENTITIES} for each split."
            )

    @cached_property
    def test_pairs(self) -> Pairs | None:
        if not self.settings.pairs:
            return None
        pairs = read_pairs(find_pairs(self.settings.pairs, self.dataset), self.dataset)
        if (self.dataset.splits[np.append(pairs.a, pairs.b)] != "test").any():
            raise LadleError(f"{self.settings.pairs} has changed: it names people who are not in this run's test.")
        return pairs

    @cached_property
    def trial_order(self) -> Array:
        """The items come in runs of one identity, so that even a small sample has matches."""
        random, rows = np.random.default_rng(0), super().trial_order
        runs = [
            (start, random.random(), own[start : start + TRIAL_RUN])
            for own in by_class(rows, self.dataset.targets)
            for start in range(0, len(own), TRIAL_RUN)
        ]
        return np.concatenate([run for *_, run in sorted(runs, key=lambda one: (len(one[2]) == 1, *one[:2]))])

    @cached_property
    def trials(self) -> dict[str, Trial]:
        """By split. A run that trains nothing has no validation, and a test only if its labels allow one."""
        data, seed = self.dataset, self.settings.split_seed
        if not self.needs_training(data):
            return {"test": Trial.of(data, "test", seed, self.test_pairs)} if can_be_scored(data, "test") else {}
        return {"val": Trial.of(data, "val", seed), "test": Trial.of(data, "test", seed, self.test_pairs)}

    def stream_of(self, each: int) -> Stream:
        """With this many items of each identity in a batch."""
        if each == 1 or not self.spec.classes:
            return self.main_stream
        if (size := self.settings.batch_size) % each or size < 2 * each:
            raise LadleError(
                f"data.batch_size should be {each} items (data.per_identity) times two or more identities."
            )
        return IdentityStream(self.dataset.rows("train"), size, self.seed, self.dataset.targets, each)


def _all_for_the_test(data: Dataset, items: Array) -> Dataset:
    if not items.any():
        raise LadleError(f"Nothing usable is left of {data.index.origin}.")
    log.info(f"With under {LEAST_TO_CALIBRATE} identities of two images or more, the net is used as it comes.")
    return replace(data, splits=np.where(items, "test", SKIPPED)).with_target(Classes())
