"""The base of every task's DataModule, which serves a `Dataset` in batches."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytorch_lightning as pl
import torch

from ladle.core.datamodule.builder import DatasetBuilder
from ladle.core.datamodule.settings import DataSettings
from ladle.data import Array, Stream, by_class
from ladle.data.store.transfer import Rows, send
from ladle.data.streams.batches import Batch, OrderedBatches, TrainingBatches
from ladle.inference import pass_size
from ladle.inference.features import CachedFeatures, cached_features
from ladle.nets.encoders import Encoder
from ladle.settings import build

TRIAL_ITEMS = 400
LEAST_OF_A_LABEL = 8


class TaskDataModule(DatasetBuilder, pl.LightningDataModule):
    """Indexes, decodes and splits `source` on first use, and serves batches of `input`, `target` and `index`.

    `source` is a path, the name of a data set, or data in memory. `settings` are the keys of the `data` section.
    """

    Settings: ClassVar[type[DataSettings]] = DataSettings

    def __init__(
        self,
        source: object = None,
        seed: int = 0,
        *,
        _parent_runs: Sequence[Path] = (),
        _recorded_run: Path | None = None,
        _limits: Mapping[str, float] | None = None,
        **settings: object,
    ) -> None:
        super().__init__(source, build(self.Settings, "data", settings), _parent_runs, _recorded_run, _limits or {})
        self.seed, self.seconds_gathering = seed, 0.0
        self.features: CachedFeatures | None = None
        self._features_on_device: tuple[Rows, Rows] | None = None  # With the targets.
        self._on_device: dict[torch.device, tuple[Rows, Rows]] = {}

    @cached_property
    def main_stream(self) -> Stream:
        return Stream(self.dataset.rows("train"), self.settings.batch_size, self.seed)

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        """Further items for each step, by name. A training batch has them as `NAME/input` and so on."""
        return {}

    @cached_property
    def pool(self) -> Array:
        """The rows for which a frozen encoder's features are computed."""
        return np.union1d(self.dataset.rows("train"), self.dataset.rows("val"))

    @cached_property
    def trial_sample(self) -> Array:
        """The rows of the pool on which nets are tried: equally many of each label, or of many labels a few each."""
        random, labels = np.random.default_rng(0), np.unique(self.dataset.labels, return_inverse=True)[1]
        by_label = by_class(random.permutation(self.pool), labels)
        each = max(LEAST_OF_A_LABEL, TRIAL_ITEMS // len(by_label))
        return np.sort(np.concatenate([by_label[at][:each] for at in random.permutation(len(by_label))])[:TRIAL_ITEMS])

    def cache_features(self, encoder: Encoder, device: torch.device) -> None:
        """From now on, training and validation batches hold a frozen encoder's `features` in place of `input`."""
        if self.features is None:
            known = cached_features(self.dataset, self.trial_sample, encoder, device)
            self.features = cached_features(self.dataset, self.pool, encoder, device, known)
        self._features_on_device = Rows(self.features.values, device), Rows(self.dataset.stored_targets, device)

    def leave_devices(self) -> None:
        """Drop their copies of the data."""
        self._features_on_device, self._on_device = None, {}

    def train_dataloader(self) -> TrainingBatches:
        trainer = self.trainer
        position = (lambda: trainer.global_step) if trainer else (lambda: 0)
        # The module decides, because its loss may need batches of a certain make.
        module = trainer and trainer.lightning_module
        stream = getattr(module, "main_stream", self.main_stream)
        extra = getattr(module, "extra_streams", self.extra_streams)
        most = trainer.limit_train_batches if trainer and isinstance(trainer.limit_train_batches, int) else None
        return TrainingBatches(self._gather_timed, stream, position, *self._place, self._expect, most, extra)

    def val_dataloader(self) -> OrderedBatches:
        return OrderedBatches(self.gather_for_fit, self.dataset.rows("val"), self._eval_size, *self._place)

    def test_dataloader(self) -> OrderedBatches:
        return OrderedBatches(self.gather, self.dataset.rows("test"), self._eval_size, *self._place)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # It was gathered there.

    def whole(self, split: str, device: torch.device) -> OrderedBatches:
        """A split for one process by itself."""
        return OrderedBatches(partial(self.gather, device=device), self.dataset.rows(split), self._eval_size)

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def _eval_size(self) -> int:
        return max(pass_size(self.spec.codec, self._device), self.settings.batch_size // self._place[1])

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def _stored(self, device: torch.device) -> tuple[Rows, Rows]:
        """The inputs and the targets."""
        if device not in self._on_device:
            self._on_device[device] = Rows(self.dataset.store.array, device), Rows(self.dataset.stored_targets, device)
        return self._on_device[device]

    def gather(self, rows: Array, device: torch.device | None = None) -> Batch:
        # The bytes cross to the device, and become floats there.
        inputs, targets = self._stored(device or self._device)
        return self._about(rows, targets) | {"input": self.spec.codec.prepare(inputs[rows])}

    def _expect(self, rows: Array) -> None:
        if self._features_on_device is None:
            for array in self._stored(self._device):
                array.expect(rows)

    def _gather_timed(self, rows: Array) -> Batch:
        start = time.monotonic()
        batch = self.gather_for_fit(rows)
        self.seconds_gathering += time.monotonic() - start
        return batch

    def gather_for_fit(self, rows: Array) -> Batch:
        if self.features is None or self._features_on_device is None:
            return self.gather(rows)
        features, targets = self._features_on_device
        # A text's tokens are small, and a head with n-grams needs them.
        rest = self.gather(rows, targets.device) if self.spec.codec.layout == "tokens" else self._about(rows, targets)
        return rest | {"features": features[self.features.places(rows)]}

    def _about(self, rows: Array, targets: Rows) -> Batch:
        extras = {key: send(values[rows], targets.device) for key, values in self.dataset.index.extras.items()}
        if self.dataset.index.weights:
            extras["sample_weight"] = send(self.dataset.weights(rows).numpy(), targets.device)
        return extras | {"target": self.spec.target.to_tensor(targets[rows]), "index": send(rows, targets.device)}
