"""The base of every task's data: a `Dataset`, its streams of rows, and batches of them on a device."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import nn

from ladle.console import log
from ladle.core.data.builder import DatasetBuilder
from ladle.core.data.settings import DataSettings
from ladle.data import Array, Stream
from ladle.data.shards.members import Members
from ladle.data.store import Blocks
from ladle.data.stream import ShardStream
from ladle.inference import pass_size
from ladle.inference.features import CachedFeatures, cached_features
from ladle.nets.encoders import Encoder
from ladle.settings import build
from ladle.tensors import Dataset, prepare
from ladle.tensors.batches import Batch, OrderedBatches
from ladle.tensors.dataset import as_target
from ladle.tensors.transfer import Rows, send

SAMPLE_SIZES = (150, 600, 2400, 9600, 38_400)  # Candidates are tried on so many items.


class TaskData(DatasetBuilder):
    """Index, decode and split `source` on first use, and give batches of `input`, `target` and `index`.

    `source` is a path, the name of a data set, or data in memory. `settings` are the keys of the `data` section.
    """

    Settings: ClassVar[type[DataSettings]] = DataSettings
    keeps_inputs: ClassVar[bool] = False  # Whether a batch of cached features has its inputs too.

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
        self.seed, self.device = seed, torch.device("cpu")
        self.features: CachedFeatures | None = None
        self.frozen_encoder: tuple[Encoder, torch.device, CachedFeatures] | None = None
        self._features_on_device: tuple[Rows, Rows] | None = None  # It holds the features and the targets.
        self._on_device: dict[torch.device, tuple[Rows, Rows]] = {}

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of a module, such as a callback's average of its weights, shares the data."""
        return self

    def with_dataset(self, dataset: Dataset, **settings: object) -> Self:
        """Return this data with other items, splits or settings, and with nothing that was derived from its own."""
        other = copy.copy(self)
        for name in [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]:
            delattr(other, name)
        other.dataset, other.settings = dataset, replace(self.settings, **settings)  # type: ignore[arg-type]
        other.features = other.frozen_encoder = None
        other.leave_devices()
        return other

    def for_other_ranks(self) -> Self:
        """Return this data without its source and without what lies on a device, so that it can be pickled."""
        other = self.with_dataset(self.dataset)
        other.source, other.features, other.batched = None, self.features, self.batched
        if "trainer" in vars(other):  # It is a LightningDataModule too.
            vars(other)["trainer"] = None
        return other

    @property
    def reads_its_files(self) -> bool:
        """Whether batches are decoded from the source, which each rank then has to reach."""
        return not isinstance(self.batched.store.array, np.ndarray)

    @property
    def usual_monitor(self) -> str | None:
        """The validation score that suits this data, if that is not the task's first."""
        return None

    def check_monitor(self, name: str) -> None:
        """Raise if this data cannot give one of the task's validation scores."""

    def evidence(self, monitor: str) -> float:
        """Return on how many independent validation items a score rests."""
        return self.dataset.independent(self.dataset.rows("val"))

    @cached_property
    def batched(self) -> Dataset:
        """Batches are made of this data set's rows. They are the items themselves, unless a task cuts those up."""
        return self.dataset

    @cached_property
    def main_stream(self) -> Stream:
        given, items = (
            (rows := self.batched.rows("train"), self.settings.batch_size, self.seed),
            self.batched.index.items,
        )
        return (
            ShardStream(*given, items.blocks_of(rows), items.places(rows))
            if isinstance(items, Members)
            else Stream(*given)
        )

    def by_place(self, split: str) -> Array:
        """Return the rows of a split in an order in which each rank's slice lies in that rank's own shards."""
        rows, items = self.batched.rows(split), self.batched.index.items
        return rows[np.argsort(items.places(rows), kind="stable")] if isinstance(items, Members) else rows

    @cached_property
    def extra_streams(self) -> Mapping[str, Stream]:
        """Further items for each step, by name. A training batch has them as `NAME/input` and so on."""
        return {}

    @cached_property
    def pool(self) -> Array:
        """The rows for which a frozen encoder's features are computed."""
        return np.union1d(self.dataset.rows("train"), self.dataset.rows("val"))

    def for_selection(self) -> Self | None:
        """Return the data as it is when candidates are compared on it, or None if it has nothing to compare them by."""
        return self

    @cached_property
    def trial_order(self) -> Array:
        """The rows of the pool, in the order in which a selection takes them. Leaving some out keeps the order."""
        order = np.random.default_rng(0).permutation(len(self.dataset.index))
        return order[np.isin(order, self.pool)]

    def samples(self) -> list[Array]:
        """Return ever larger samples of the pool, each of which holds the one before. The last is all of it."""
        return [*(np.sort(self.trial_order[:size]) for size in SAMPLE_SIZES if size < len(self.pool)), self.pool]

    def use_features(self, encoder: nn.Module, device: torch.device, augments: Sequence[str], is_plain: bool) -> None:
        """Cache a frozen encoder's features, unless augmentation or losses that are not plain need the inputs."""
        if not isinstance(encoder, Encoder) or not encoder.frozen:
            return
        if not is_plain or not self.settings.cache_features:
            why = "data.cache_features is false" if is_plain else "a teacher or your losses need the inputs"
            log.info(f"The backbone is frozen, but runs on every step, because {why}.")
        else:
            off = ", and random augmentation is off" if augments else ""
            log.info(f"The backbone is frozen, so its features are computed once{off}.")
            self.cache_features(encoder, device)

    def cache_features(self, encoder: Encoder, device: torch.device) -> None:
        """Have training and validation batches hold a frozen encoder's `features` in place of `input`."""
        if self.features is None:
            for rows in self.feature_rows(encoder):
                self.features = cached_features(self.batched, rows, encoder, device, self.features)
            assert self.features is not None
            self.frozen_encoder = encoder, device, self.features
        self._features_on_device = Rows(self.features.values, device), Rows(self.batched.stored_targets, device)

    def feature_rows(self, encoder: Encoder) -> list[Array]:
        """Return the rows to compute features for. Sample by sample, they are those that a selection has cached."""
        return [self.pool] if encoder.is_fixed else self.samples()

    def leave_devices(self) -> None:
        """Drop the copies of the data that devices hold."""
        self._features_on_device, self._on_device = None, {}

    def whole(self, split: str, device: torch.device) -> OrderedBatches:
        """Return all batches of a split, without sharing them out between ranks."""
        return OrderedBatches(partial(self.gather, device=device), self.batched.rows(split), self.eval_size(1))

    def eval_size(self, ranks: int) -> int:
        """Return how many items one rank takes at a time outside training."""
        return max(pass_size(self.spec.codec, self.device), self.settings.batch_size // ranks)

    def _stored(self, device: torch.device) -> tuple[Rows, Rows]:
        """Return the inputs and the targets as a device has them."""
        if device not in self._on_device:
            self._on_device[device] = Rows(self.batched.store.array, device), Rows(self.batched.stored_targets, device)
        return self._on_device[device]

    def gather(self, rows: Array, device: torch.device | None = None) -> Batch:
        # The bytes cross to the device, and become floats there.
        inputs, targets = self._stored(device or self.device)
        return self._about(rows, targets) | {"input": prepare(self.spec.codec, inputs[rows])}

    def expect(self, rows: Array) -> None:
        """Start fetching the rows of the next step."""
        if self._features_on_device is None:
            for array in self._stored(self.device):
                array.expect(rows)

    def hold(self, rows: Array) -> None:
        """Start fetching the blocks of shards that the coming steps need."""
        for array in (self.batched.store.array, self.batched.stored_targets):
            if isinstance(array, Blocks) and self._features_on_device is None:
                array.hold(rows)

    def gather_for_fit(self, rows: Array) -> Batch:
        if self.features is None or self._features_on_device is None:
            return self.gather(rows)
        features, targets = self._features_on_device
        # A text's tokens are small, and a head with n-grams needs them.
        has_text = any(codec.layout == "tokens" for codec in self.spec.inputs.values())
        rest = self.gather(rows, targets.device) if has_text or self.keeps_inputs else self._about(rows, targets)
        return rest | {"features": features[self.features.places(rows)]}

    def _about(self, rows: Array, targets: Rows) -> Batch:
        extras = {key: send(values[rows], targets.device) for key, values in self.batched.index.extras.items()}
        if self.batched.index.weights:
            extras["sample_weight"] = send(self.batched.weights(rows).numpy(), targets.device)
        return extras | {"target": as_target(self.spec.target, targets[rows]), "index": send(rows, targets.device)}
