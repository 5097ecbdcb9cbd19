"""A dataset is an index with its decoded items and its splits: all that training and scoring need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ladle.console import log, muted
from ladle.data.codecs import Codec
from ladle.data.codecs.rows import RowCodec
from ladle.data.hashes import as_numbers, fingerprint_of, is_repeated
from ladle.data.index import SPLITS, Index
from ladle.data.items import Array, File
from ladle.data.lazy import Strings, taken
from ladle.data.spec import Spec
from ladle.data.splits import SKIPPED
from ladle.data.splits.copies import are_lookalikes, are_observations, joined, sets_of
from ladle.data.store import MOST_UNREADABLE, DecodeOnDemand, Store, open_store
from ladle.data.targets import Target
from ladle.errors import LadleError, counted, listed
from ladle.files import digest

SAMPLE = 1000
PERIODS = 10  # The parts of a history's test that count as independent.


@dataclass(frozen=True)
class Dataset:
    index: Index
    spec: Spec
    store: Store
    splits: Array  # Each item's split: `SKIPPED`, or empty while it is still to be drawn.
    stored_targets: Array | DecodeOnDemand

    @classmethod
    def unchecked(cls, index: Index, spec: Spec) -> Self:
        """Decode the items, and silently skip any that cannot be read."""
        store, targets = open_store(index.to_decode, spec.codec), spec.target.encode(index)
        if targets.hashes:
            errors = {row: f"its target: {why}" for row, why in targets.errors.items()} | store.errors
            hashes = Strings(digest(a + b) for a, b in zip(store.hashes, targets.hashes, strict=True))
            store = replace(store, hashes=hashes, errors=errors)
        splits = np.array(index.splits, "U7")
        splits[list(store.errors)] = SKIPPED
        return cls(index, spec, store, splits, targets.array)

    @classmethod
    def decode(cls, index: Index, spec: Spec, in_tiles: bool = False) -> Self:
        """Decode the items, and report any that fail. With `in_tiles` the task reads long recordings uncut."""
        data = cls.unchecked(index, spec)
        no_subject = spec.codec.source.no_subject
        empty = [index.names[row] for row, why in data.store.errors.items() if why == no_subject]
        if len(empty) == len(index):
            raise LadleError(f"In all of {index.origin}, {no_subject}.")
        if empty:
            log.warning(f"Skipping {counted(len(empty), 'item')} in which {no_subject}: {listed(empty, 3)}.")
        if errors := {row: why for row, why in data.store.errors.items() if why != no_subject}:
            which = listed((f"{index.names[row]} ({why})" for row, why in errors.items()), 3)
            if len(errors) > MOST_UNREADABLE * len(index):
                raise LadleError(f"{len(errors):,} of {len(index):,} items cannot be read, over a fifth: {which}.")
            log.warning(f"Skipping {counted(len(errors), 'item')} that cannot be read: {which}.")
        if data.store.cut and not (in_tiles and spec.codec.plain.layout == "planes"):
            log.info(f"{data.store.cut:,} of {len(index):,} items are cut to length. data.length sets it for training.")
        data._warn_if_decoded_alike()
        return data

    def _warn_if_decoded_alike(self) -> None:
        if not (sketches := self.store.sketches).size:
            return
        # Comparing one column first leaves few whole sketches to compare.
        suspects = np.flatnonzero(is_repeated(sketches[:, -1]) & (self.splits != SKIPPED))
        files = suspects[[isinstance(item, File) for item in taken(self.index.items, suspects)]]
        if not len(files):
            return
        decoded = np.zeros(len(sketches), int)
        decoded[files] = np.unique(sketches[files], axis=0, return_inverse=True)[1].ravel()
        alike = [rows for rows in sets_of(decoded, files) if len({self.store.hashes[row] for row in rows}) > 1]
        if alike:
            which = listed((self.index.names[row] for row in max(alike, key=len)), 3)
            log.warning(
                f"{sum(map(len, alike)):,} files differ, and yet the net sees each as the same as another, such as "
                f"{which}. `ladle inspect` shows how they are read."
            )

    @cached_property
    def labels(self) -> Array:
        return np.array(self.index.labels, object)  # NumPy's strings would each take the room of the longest.

    @property
    def codec(self) -> Codec:
        return self.spec.codec

    @property
    def targets(self) -> Array:
        """Each item's encoded label. Target images may be too many to hold, and come through `truth`."""
        assert isinstance(self.stored_targets, np.ndarray)
        return self.stored_targets

    @cached_property
    def plain(self) -> Self:
        """This dataset as the `plain` codec decodes it."""
        if self.codec.plain is self.codec:
            return self
        with muted():
            store = open_store(self.index.items, self.codec.plain)
        return replace(self, spec=Spec(self.codec.plain, self.spec.target), store=store)

    @cached_property
    def main(self) -> Self:
        """This dataset, or for rows of several inputs that of the main one. Rows that share it are copies."""
        return self.of_input(self.codec.main) if isinstance(self.codec, RowCodec) else self

    @cached_property
    def lookalikes(self) -> Array:
        """Whether each item is one of too many near copies to be kept together."""
        if self.main is not self:
            return self.main.lookalikes & ~self.observations
        return are_lookalikes(self.plain.store.near_copies, self.labels)

    @cached_property
    def observations(self) -> Array:
        """Whether each item counts by itself, even if another has the same input. See `are_observations`."""
        if self.main is not self:
            return self.main.observations | np.isin(np.arange(len(self.index)), list(self.main.store.errors))
        store, rows = self.plain.store, np.arange(0, len(self.index), len(self.index) // SAMPLE + 1)
        values = store.array[rows] if self.plain.codec.modality == "vector" else None
        return are_observations(as_numbers(store.hashes), self.labels, values)

    @cached_property
    def identities(self) -> Array:
        """The hash by which each item is recognised in other data, or 0 if an equal input says nothing."""
        return np.where(self.observations, 0, as_numbers(self.store.hashes))

    @cached_property
    def copies(self) -> Array:
        """A number for each item, which its exact and near copies share."""
        apart = len(self.index) + np.arange(len(self.index))
        hashes = as_numbers((store := self.main.plain.store).hashes)
        exact = np.where((hashes == 0) | self.observations, apart.astype(hashes.dtype), hashes)
        return joined(exact, np.where(self.lookalikes | self.observations, apart, store.near_copies))

    @cached_property
    def times(self) -> Array:
        """When each row of a history was recorded. A row that does not say counts as the earliest."""
        return np.nan_to_num(np.array(self.index.times), nan=min(filter(np.isfinite, self.index.times), default=0))

    @cached_property
    def item_weights(self) -> Array:
        """How much each item counts. Over all of the data, that is 1 on average."""
        weights = np.array(self.index.weights or np.ones(len(self.index)))
        return (weights / weights[weights > 0].mean()).astype(np.float32)

    def independent(self, rows: Array) -> int:
        """Count the groups among some items, and the items that are in none."""
        return len(set(joined(np.array(self.index.groups)[rows]).tolist()))

    def clusters(self, rows: Array) -> Array:
        """Return a cluster number for each row. Rows of one group or period share one, as their errors correlate."""
        if any(self.index.groups) or not self.index.times:
            return joined(np.array(self.index.groups)[rows])
        ranks = np.unique(self.times[rows], return_inverse=True)[1]
        return ranks * PERIODS // (ranks.max() + 1) if ranks.max() >= PERIODS else np.arange(len(rows))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of names, labels and content, which does not change when the data moves."""
        return fingerprint_of(self.index.names, self.index.labels, self.store.hashes)

    @property
    def trainable(self) -> Array:
        """Whether each item is in the training split, or may yet be drawn into it."""
        return np.isin(self.splits, ("", "train"))

    def rows(self, split: str) -> Array:
        return np.flatnonzero(self.splits == split)

    def counts(self) -> dict[str, int]:
        return {split: len(self.rows(split)) for split in SPLITS}

    def sample(self, split: str, most: int) -> Array:
        """Return up to `most` rows of a split, in a random order that is the same on every call."""
        return np.random.default_rng(0).permutation(self.rows(split))[:most]

    def without(self, unwanted: Array, why: str) -> Self:
        """Skip the items of a mask, and say so."""
        rows = np.flatnonzero(unwanted & (self.splits != SKIPPED))
        if len(rows):
            log.warning(f"Skipping {counted(len(rows), 'item')} {why}: {listed(taken(self.index.names, rows), 3)}.")
        return replace(self, splits=np.where(unwanted, SKIPPED, self.splits))

    def without_leaks(self, sets: Array, why: str) -> Self:
        """Skip test items that share a `sets` number with training, and validation items that share one with either."""
        is_test, in_training = self.splits == "test", np.isin(sets, sets[self.splits == "train"])
        if is_test.any() and in_training[is_test].all():
            raise LadleError(f"Nothing is left to test in {self.index.origin}: it has only test items {why}.")
        in_test = np.isin(sets, sets[is_test])
        leaks = (is_test & in_training) | ((self.splits == "val") & (in_training | in_test))
        return self.without(leaks, why) if leaks.any() else self

    @property
    def copies_left_out(self) -> int:
        """How many items are not scored because they are copies of items that this run or an earlier one trained on."""
        is_copy = (self.splits == SKIPPED) & np.isin(self.copies, self.copies[np.isin(self.splits, SPLITS[:2])])
        given = np.array(self.index.splits)
        return int((((given == "test") & (self.splits == "train")) | (np.isin(given, SPLITS[1:]) & is_copy)).sum())

    def of_input(self, name: str) -> Self:
        """Return this dataset with one of its items' named inputs in place of each item."""
        index, codec = self.index.of_input(name), self.spec.inputs[name]
        with muted():
            return replace(self, index=index, spec=Spec(codec, self.spec.target), store=open_store(index.items, codec))

    def with_target(self, target: Target) -> Self:
        return replace(self, spec=Spec(self.codec, target), stored_targets=target.encode(self.index).array)

    def with_codec(self, codec: Codec) -> Self:
        """Return this dataset with another codec, decoding again if needed."""
        data = replace(self, spec=Spec(codec, self.spec.target))
        if codec.decode_settings() == self.codec.decode_settings():
            return data
        with muted():
            return replace(data, store=open_store(self.index.to_decode, codec))
