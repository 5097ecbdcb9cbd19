"""The base of every task's DataModule."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytorch_lightning as pl
import torch

from ladle.console import log, muted
from ladle.data import (
    SPLITS,
    Array,
    Classes,
    Dataset,
    Index,
    Reading,
    Record,
    Spec,
    Stream,
    Target,
    by_class,
)
from ladle.data.codecs import Codec, Framing, Kept
from ladle.data.codecs.faces import FaceCodec
from ladle.data.codecs.registry import infer_codec, inherited_codec
from ladle.data.sources.settings import SourceSettings
from ladle.data.splits import SKIPPED, draw_splits, straddling
from ladle.data.splits.copies import joined
from ladle.data.splits.folds import draw_folds
from ladle.data.splits.record import run_of
from ladle.data.splits.seen import Seen
from ladle.data.store.transfer import Rows, send
from ladle.data.streams.batches import Batch, OrderedBatches, TrainingBatches
from ladle.data.targets.guessing import amounts, tag_separator
from ladle.errors import LadleError, counted, listed
from ladle.files import read_json
from ladle.inference import Model, pass_size
from ladle.inference.features import CachedFeatures, cached_features
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.hub import hub_codec, is_hub
from ladle.nets.encoders.onnx import OnnxFile, is_onnx
from ladle.settings import Count, Section, Share, Whole, build, defaults

DATA = defaults("data/files")
LEAST_STRATUM = 10
TRIAL_ITEMS = 400
LEAST_OF_A_LABEL = 8


@dataclass(frozen=True, kw_only=True)
class DataSettings(Framing, SourceSettings):
    """The `data` section, apart from `path`."""

    batch_size: Count = DATA["batch_size"]
    val_fraction: Share = DATA["val_fraction"]
    test_fraction: Share = DATA["test_fraction"]
    split_seed: Whole = DATA["split_seed"]
    splits: str | None = None
    preprocess: Section | None = None
    encoder: Model | None = None
    detector: str | None = None
    net: Section | None = None  # The `net` section, since a pretrained encoder dictates the codec.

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
    takes_any_encoder: ClassVar[bool] = False  # Whether its net starts with an `Encoder`, and so can read text.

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
        """Items keep the splits that they had in `_parent_runs`. The data has to be that of any `_recorded_run`.

        `_limits` cuts splits down to a number of batches, or to a share.
        """
        super().__init__()
        self.source, self.seed, self._recorded_run = source, seed, _recorded_run
        self.settings = build(self.Settings, "data", settings)
        self.split_runs = [*([Path(self.settings.splits).expanduser()] if self.settings.splits else []), *_parent_runs]
        self._parent_runs = _parent_runs
        self._limits, self.seconds_gathering = _limits or {}, 0.0
        self.features: CachedFeatures | None = None
        self._in_batches: tuple[Rows, Rows] | None = None  # Those features and the targets, on the device.
        self._on_device: dict[torch.device, tuple[Rows, Rows]] = {}

    @cached_property
    def dataset(self) -> Dataset:
        if self._recorded_run is not None:
            return self._restored(self._recorded_run)
        return self._inferred(self._index(self._decided(None)))

    def _index(self, decided: Reading) -> Index:
        return self.settings.open(self.source, decided=decided)

    def _decided(self, recorded: Spec | None) -> Reading:
        """What `data.encoder`, or the run's own record, has already settled about how the data is read."""
        classes = recorded.classes if recorded else ()
        if self.settings.encoder is not None:
            return Reading(columns=self.settings.encoder.codec.source.columns, classes=classes)
        is_plain_vectors = recorded is not None and recorded.codec.modality == "vector" and not recorded.codec.columns
        return Reading(columns=() if is_plain_vectors else None, classes=classes)

    def _restored(self, run: Path) -> Dataset:
        kept = Kept(run / "borrowed", lambda: self.settings.encoder)
        spec = Spec.from_json(read_json(run / "run.json")["spec"], kept)
        record = Record.read(run)
        data = record.relabel(self.decode(self._index(self._decided(spec)), spec))
        if differences := record.differences(data):
            raise LadleError(f"The data is not what this run was trained on: {'; '.join(differences)}.")
        return record.restore(data)

    def _inferred(self, index: Index) -> Dataset:
        own = self.infer_codec(index)
        codec = next(filter(None, (inherited_codec(parent, own) for parent in self._parent_runs)), own)
        spec = Spec(codec, self.infer_target(index, codec))
        if index.target_images and spec.output is codec:
            raise LadleError("data.target is for recipe=autoencoder/image_to_image. Labels are named by data.label.")
        data = self.split(self.decode(index, spec))
        if not self.needs_training(data):
            return data
        data = self._limited(data)
        counts = data.counts()
        if lacking := [split for split in ("train", *self.settings.shares) if not counts[split]]:
            kinds = "groups" if any(index.groups) else "items"
            raise LadleError(
                f"{index.origin} has too few items: none is left for the {lacking[0]} split. "
                f"Training, validation and test take at least three different {kinds} of a kind."
            )
        log.info("Items: {train:,} for training, {val:,} for validation, {test:,} for the test.".format(**counts))
        for (earlier, later), rows in straddling(data.splits, data.copies).items():
            log.warning(
                f"{counted(len(rows), 'item')} of the {later} split can also be found in the {earlier} split, which "
                f"flatters the scores: {listed((index.names[row] for row in rows), 3)}. `ladle inspect` lists them."
            )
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
        """A split's rows, so that the first few are a usable split too. Any that it leaves out always stay."""
        return data.sample(split, len(data.index))

    def infer_codec(self, index: Index) -> Codec:
        with muted(self.settings.detector is not None):  # What the net sees of a whole photo does not hold then.
            codec = self._codec_of_items(index)
        if (detector := self.settings.detector) is not None:
            if index.target_images:
                raise LadleError("data.detector crops the inputs, so they would no longer fit their target images.")
            is_sized = codec.layout == "planes" and (self.onnx is not None or is_hub(self.settings.net or {}))
            framing = replace(self.settings, size="{}x{}".format(*codec.shape[-2:])) if is_sized else self.settings
            codec = FaceCodec.around(codec, detector, framing, self.onnx.template if self.onnx else None)
        if codec.layout == "tokens" and not self.takes_any_encoder:
            raise LadleError(f"{index.origin} is text, which only a classifier takes, or a regressor or a metric.")
        return replace(codec, preprocess=dict(self.settings.preprocess) if self.settings.preprocess else None)

    def _codec_of_items(self, index: Index) -> Codec:
        if self.settings.encoder is not None:
            return self.settings.encoder.embedding_codec()
        if is_hub(net := self.settings.net or {}):
            return hub_codec(net, index, self.settings)
        return self.onnx.codec(index, self.settings) if self.onnx else infer_codec(index, self.settings)

    @cached_property
    def onnx(self) -> OnnxFile | None:
        return OnnxFile.of(net) if is_onnx(net := self.settings.net or {}) else None

    def decode(self, index: Index, spec: Spec) -> Dataset:
        return Dataset.decode(index, spec)

    def needs_training(self, data: Dataset) -> bool:
        """A task may do without, if its net is of use as it comes. Then all items are in the test split."""
        return True

    def infer_target(self, index: Index, codec: Codec) -> Target:
        if not self.settings.force_labels and (amounts(index, whole_numbers=False) or tag_separator(index) is not None):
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
        """Draw the missing splits, class by class. Groups, and copies of an item, stay together."""
        groups = np.array(data.index.groups)
        for (earlier, later), rows in straddling(data.splits, joined(groups)).items():
            raise LadleError(
                f"The {earlier} and {later} splits share the groups {listed(np.unique(groups[rows]), 3)}. "
                "Mend the splits, or set data.group=none."
            )
        splits, too_small = self.draw(data, self.strata(data), groups, data.copies)
        if names := [data.spec.classes[target] for target in too_small if 0 <= target < len(data.spec.classes)]:
            log.warning(
                f"{counted(len(names), 'class', 'classes')} too small to split, kept in training: {listed(names)}."
            )
        return replace(data, splits=splits)

    def draw(
        self, data: Dataset, strata: Array, groups: Array, copies: Array | None = None, least: int = 1
    ) -> tuple[Array, list[int]]:
        earlier = self._earlier_splits(data, joined(groups)) if self.split_runs and self.settings.shares else None
        together, settings = groups if copies is None else joined(copies, groups), self.settings
        return draw_splits(data.splits, strata, together, settings.shares, settings.split_seed, least, earlier)

    @cached_property
    def seen_before(self) -> dict[Path, Seen]:
        """The items of the runs and models that this one builds on, as far as those have trained."""
        found = {}
        for path in self.split_runs:
            if (seen := Seen.read(path)) is not None:
                found[path] = seen
            elif path in self._parent_runs:
                log.warning(
                    f"{path} does not say what it was trained on. Any of that in this test flatters the scores."
                )
            else:
                raise LadleError(f"data.splits={path} is neither a run nor a model folder that knows its items.")
        return {path: seen for path, seen in found.items() if seen.has_training}

    def _earlier_splits(self, data: Dataset, groups: Array) -> Array:
        """Each item's split in the runs that this one builds on, unless that would tear its group apart."""
        if not (runs := list(self.seen_before)):
            return np.full(len(data.index), "")
        by_name = [Record.read(run).splits_of(data) for run in filter(None, map(run_of, runs))]
        each = np.array([*by_name, *(seen.splits_of(data) for seen in self.seen_before.values())])
        earlier = np.select([(each == split).any(axis=0) for split in SPLITS], SPLITS, "")
        if torn := list(straddling(earlier, groups).values()):
            earlier[is_torn := np.isin(groups, groups[np.concatenate(torn)])] = ""
            log.warning(
                f"The splits of {listed(runs)} cut through this run's groups or identities, so {is_torn.sum():,} "
                "items are drawn anew. What was trained there may be tested here, which flatters the scores."
            )
        known = (earlier != "") & (data.splits != SKIPPED)
        if (earlier[data.trainable] == "train").all() and "val" not in data.splits:
            raise LadleError(
                f"{listed(runs)} trained on all of these items, as with data.folds, so none is left to score this run. "
                "Build on a run without folds, or add new items."
            )
        log.info(f"{known.sum():,} of {len(known):,} items keep their split from {listed(runs)}.")
        if moved := int((known & (data.splits == "test") & (earlier != "test")).sum()):
            log.warning(f"{counted(moved, 'item')} of the given test split were used before, and are not tested.")
        return earlier

    def strata(self, data: Dataset) -> Array:
        """Where classes are not the point, those that are too small to split are pooled."""
        strata = data.spec.target.strata(data.index)
        _, place, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        return np.where(sizes[place] >= LEAST_STRATUM, strata, -1)

    def folds_of(self, rows: Array, count: int) -> Array:
        """A fold for each of some items, drawn like the splits. Where all are one group, its items are parted."""
        data = self.dataset
        together = joined(data.copies[rows], np.array(data.index.groups)[rows])
        if len(np.unique(together)) == 1:
            together = rows
        return draw_folds(self.strata(data)[rows], together, count, self.settings.split_seed)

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
        self._in_batches = Rows(self.features.values, device), Rows(self.dataset.stored_targets, device)

    def leave_devices(self) -> None:
        """Drop their copies of the data."""
        self._in_batches, self._on_device = None, {}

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
        for array in self._stored(self._device) if self._in_batches is None else ():
            array.expect(rows)

    def _gather_timed(self, rows: Array) -> Batch:
        start = time.monotonic()
        batch = self.gather_for_fit(rows)
        self.seconds_gathering += time.monotonic() - start
        return batch

    def gather_for_fit(self, rows: Array) -> Batch:
        if self.features is None or self._in_batches is None:
            return self.gather(rows)
        features, targets = self._in_batches
        # A text's tokens are small, and a head with n-grams needs them.
        rest = self.gather(rows, targets.device) if self.spec.codec.layout == "tokens" else self._about(rows, targets)
        return rest | {"features": features[self.features.places(rows)]}

    def _about(self, rows: Array, targets: Rows) -> Batch:
        extras = {key: send(values[rows], targets.device) for key, values in self.dataset.index.extras.items()}
        return extras | {"target": self.spec.target.to_tensor(targets[rows]), "index": send(rows, targets.device)}
