"""The base of every task's DataModule."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl
import torch

from ladle.console import log
from ladle.core.features import cached_features
from ladle.data.batches import Batch, OrderedBatches, TrainingBatches
from ladle.data.dataset import Dataset
from ladle.data.decoding import chunk_size
from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.modalities import infer_spec
from ladle.data.samplers import Sampler
from ladle.data.sources import open_source
from ladle.data.spec import Framing, Spec
from ladle.data.splits import draw_splits
from ladle.errors import LadleError, counted, listed
from ladle.inference.record import Record
from ladle.settings import Count, Share, Whole, build

LEAST_STRATUM = 10


@dataclass(frozen=True, kw_only=True)
class DataSettings(Framing):
    """The `data` section, apart from `path`."""

    name: str | None = None
    input: str | None = None
    label: str | None = None
    batch_size: Count = 64
    val_fraction: Share = 0.1
    test_fraction: Share = 0.15
    split_seed: Whole = 0

    @property
    def shares(self) -> Mapping[str, float]:
        if self.val_fraction + self.test_fraction >= 1:
            raise LadleError("data.val_fraction and data.test_fraction leave nothing to train on. Lower them.")
        return {"test": self.test_fraction, "val": self.val_fraction}


class TaskDataModule(pl.LightningDataModule):
    """Indexes, decodes and splits `source` on first use, and serves batches of `input`, `target` and `index`.

    `source` is a path, the name of a data set, or data in memory. `settings` are the keys of the `data` section.
    """

    Settings: ClassVar[type[DataSettings]] = DataSettings

    def __init__(self, source: Any = None, seed: int = 0, **settings: Any) -> None:
        super().__init__()
        self.source, self.seed = source, seed
        self.settings: Any = build(self.Settings, "data", settings)
        self.seconds_gathering = 0.0
        self._features: tuple[Array, Array] | None = None

    def open(self) -> Index:
        return open_source(self.source, self.settings.name, self.settings.input, self.settings.label)

    def restore(self, spec: Spec, record: Record) -> None:
        """Take the spec and the splits from an earlier run, whose data this has to be."""
        data = Dataset.decode(self.open(), spec)
        if differences := record.differences(data):
            raise LadleError(f"The data is not what this run was trained on: {'; '.join(differences)}.")
        self.dataset = record.restore(data)

    @cached_property
    def dataset(self) -> Dataset:
        index = self.open()
        data = self.split(Dataset.decode(index, infer_spec(index, self.settings)))
        counts = data.counts()
        if not all(counts.values()):
            raise LadleError(
                f"{index.origin} has too few items: none is left for the {min(counts, key=lambda s: counts[s])} split. "
                "Training, validation and test take at least three different items of a kind."
            )
        log.info("Items: {train:,} for training, {val:,} for validation, {test:,} for the test.".format(**counts))
        return data.with_statistics()

    @property
    def spec(self) -> Spec:
        return self.dataset.spec

    def split(self, data: Dataset) -> Dataset:
        """Draw the missing splits, class by class. Copies of an item stay together."""
        shares, seed = self.settings.shares, self.settings.split_seed
        splits, too_small = draw_splits(data.splits, self.strata(data), data.store.hashes, shares, seed)
        if names := [data.spec.classes[target] for target in too_small if target >= 0]:
            log.warning(
                f"{counted(len(names), 'class', 'classes')} too small to split, kept in training: {listed(names)}."
            )
        return replace(data, splits=splits)

    def strata(self, data: Dataset) -> Array:
        """Where classes are not the point, those that are too small to split are pooled."""
        _, place, sizes = np.unique(data.targets, return_inverse=True, return_counts=True)
        return np.where(sizes[place] >= LEAST_STRATUM, data.targets, -1)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.dataset.rows("train"), self.settings.batch_size, self.seed)

    def cache_features(self, encoder: torch.nn.Module, device: torch.device) -> None:
        """From now on, training and validation batches hold a frozen encoder's `features` in place of `input`."""
        rows = np.union1d(self.dataset.rows("train"), self.dataset.rows("val"))
        self._features = rows, cached_features(self.dataset, rows, encoder, device)

    def train_dataloader(self) -> TrainingBatches:
        trainer = self.trainer
        position = (lambda: trainer.global_step) if trainer else (lambda: 0)
        return TrainingBatches(self._gather_timed, self.sampler, position, *self._place)

    def val_dataloader(self) -> OrderedBatches:
        return OrderedBatches(self._gather_for_fit, self.dataset.rows("val"), self._eval_size, *self._place)

    def test_dataloader(self) -> OrderedBatches:
        return OrderedBatches(self._gather, self.dataset.rows("test"), self._eval_size, *self._place)

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def _eval_size(self) -> int:
        return max(chunk_size(self.spec), self.settings.batch_size // self._place[1])

    def _gather(self, rows: Array) -> Batch:
        # The bytes cross to the device, and become floats there.
        device = self.trainer.strategy.root_device if self.trainer else "cpu"
        return {"input": self.dataset.inputs(rows, device), **self._about(rows)}

    def _gather_timed(self, rows: Array) -> Batch:
        start = time.monotonic()
        batch = self._gather_for_fit(rows)
        self.seconds_gathering += time.monotonic() - start
        return batch

    def _gather_for_fit(self, rows: Array) -> Batch:
        if self._features is None:
            return self._gather(rows)
        known, features = self._features
        return {"features": torch.from_numpy(features[np.searchsorted(known, rows)]), **self._about(rows)}

    def _about(self, rows: Array) -> Batch:
        return {"target": torch.from_numpy(self.dataset.targets[rows]), "index": torch.from_numpy(rows)}
