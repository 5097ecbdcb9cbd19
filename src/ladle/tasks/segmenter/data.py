"""Images with their masks. Splits are of whole images, and batches are of their tiles."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, cast

import numpy as np
import torch

from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.core.data.settings import DataSettings
from ladle.core.data.shots import repeat_shots
from ladle.data import SKIPPED, Array, Codec, Images, Index, Item, Target
from ladle.data.codecs import fields_to_json, json_to_fields
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import resized_mask
from ladle.data.codecs.image.segments import VOID, SceneCodec, distinct
from ladle.data.items import BadItem, Subject
from ladle.data.lazy import Lazy, taken
from ladle.data.splits.copies import joined
from ladle.data.store.parallel import in_parallel
from ladle.errors import LadleError, counted
from ladle.nets.encoders import Encoder
from ladle.settings import Positive, Whole, defaults
from ladle.storage import cache
from ladle.tasks.segmenter.classes import class_map_codec, masks_of
from ladle.tasks.segmenter.misfits import without_misfits
from ladle.tasks.segmenter.scores import counts_of, mean_iou
from ladle.tensors import Dataset

DEFAULTS = defaults("task/segmenter")["data"]
SIDE_STEP = 28  # The sides of a resized tile are multiples of this, and so of DINOv2's patches.
USUAL_REDUCTION = 3.0  # An image that is larger than those of the training is reduced up to so many times.
LEAST_KEPT, TRIED_MASKS = 0.85, 24  # Reducing so many masks and enlarging them again has to keep this mean IoU.
COUNTED_MASKS, LEAST_PLACEHOLDERS = 500, 5


@dataclass(frozen=True, kw_only=True)
class SegmenterDataSettings(DataSettings):
    target: str | None = DEFAULTS["target"]
    min_size: Whole = DEFAULTS["min_size"]
    reduction: Positive | Literal["auto"] = DEFAULTS["reduction"]
    void: list[int] | None = None


class SegmenterData(TaskData):
    """A batch's `target` has each pixel's class, as N x 1 x H x W, with 255 where it is void."""

    Settings = SegmenterDataSettings
    settings: SegmenterDataSettings
    keeps_inputs = True

    def infer_codec(self, index: Index) -> Codec:
        self.settings.refuse("segmented image", "crop")
        if not index.target_images:
            raise LadleError(f"{index.origin} has no masks. Give folders such as images/ and masks/, or polygons.")
        sizes = ImageCodec.sizes(index.sample(index.items))[:, :2]
        with muted():
            whole = replace(self.settings, size=self.settings.size or self._tile_size(sizes), fit="stretch").codec(
                index
            )
        if type(whole) is not ImageCodec:
            raise LadleError("The segmenter takes images as they are, with no data.encoder and no data.detector.")
        self._masks = class_map_codec(index, whole.shape, self.settings.void)
        needed = float(np.quantile(np.sqrt(sizes.prod(axis=1) / math.prod(whole.shape[1:])), 0.95))
        reduction = self.settings.reduction
        if reduction == "auto":
            reduction = self._bearable(index, needed)
        codec = SceneCodec(**json_to_fields(fields_to_json(whole)), reduction=round(reduction, 2))
        height, width = np.median(sizes, axis=0).astype(int).tolist()
        tiles = counted(len(codec.boxes(height, width)), "tile")
        log.info(f"An image of the typical {height}x{width} is seen as {tiles} of {codec.shape[1]}x{codec.shape[2]}.")
        return codec

    def _tile_size(self, sizes: Array) -> str:
        """Return the images' own size if that is within the limits, and otherwise their shape at the nearest area."""
        side, aspect = np.sqrt(np.median(sizes.prod(axis=1))), np.exp(np.log(sizes[:, 0] / sizes[:, 1]).mean())
        wanted = np.clip(side, min(self.settings.min_size, self.settings.max_size), self.settings.max_size)
        if wanted == side and (sizes == sizes[0]).all():
            return "{:.0f}x{:.0f}".format(*sizes[0])
        sides = wanted * np.clip(aspect, 1 / 2, 2) ** np.array([0.5, -0.5])
        return "{}x{}".format(*(SIDE_STEP * max(1, round(length / SIDE_STEP)) for length in sides))

    def _bearable(self, index: Index, whole: float) -> float:
        """Return the greatest reduction that the masks' detail survives. `whole` makes most images one tile."""
        masks, reduction = list[Array](), whole
        for mask in index.sample(index.target_images):
            with contextlib.suppress(BadItem):
                if len(masks) < TRIED_MASKS and reduction > 1 and np.ptp(own := self._masks.whole(mask)):
                    masks.append(own)

        def kept(mask: Array) -> Array:
            small = resized_mask(mask, [max(1, round(side / reduction)) for side in mask.shape])
            return counts_of(resized_mask(small, mask.shape), mask, len(self._masks.values))

        while masks and reduction > 1 and mean_iou(np.stack([*map(kept, masks)])) < LEAST_KEPT:
            reduction = max(1, reduction / 1.5)
        return max(whole, USUAL_REDUCTION) if reduction == whole else reduction

    def infer_target(self, index: Index, codec: Codec) -> Target:
        return Images(self._masks)

    def split(self, data: Dataset) -> Dataset:
        data = without_misfits(data)
        trained, tested = (
            self._classes_in(data, np.flatnonzero(rows)) for rows in (data.trainable, data.splits == "test")
        )
        if (data.splits == "test").sum() >= LEAST_PLACEHOLDERS and len(tested) <= max(1, len(trained) // 5):
            data = data.without(data.splits == "test", "of the test split, whose masks only hold their places")
        return super().split(data)

    def _classes_in(self, data: Dataset, rows: Array) -> set[int]:
        masks = (data.stored_targets[row[None]] for row in rows[:: len(rows) // COUNTED_MASKS + 1])
        return {one for mask in masks for one in distinct(mask)[0].tolist()} - {VOID}

    def draw(
        self, data: Dataset, strata: Array, groups: Array, copies: Array | None = None, least: int = 1
    ) -> tuple[Array, list[int]]:
        """Shots of one scene stay together, unless the user has said what does."""
        if self.settings.group is None and any(split not in data.splits for split in self.settings.shares):
            copies = self._scenes_in(data)
            if shots := len(set(data.copies.tolist())) - len(set(copies.tolist())):
                log.info(f"Shots of one scene stay in one split: {counted(shots, 'image')}. data.group=none undoes it.")
        return super().draw(data, strata, groups, copies, least)

    def _scenes_in(self, data: Dataset) -> Array:
        if self.settings.group is not None:
            return joined(data.copies, data.index.groups)
        sources = [Path(name).name.rpartition(".rf.")[0] for name in data.index.names]  # Of Roboflow's altered copies.
        return joined(data.copies, data.index.groups, sources, repeat_shots(data))

    @property
    def scenes(self) -> Array:
        """A number for each image, which those of one group or scene share."""
        return self._scenes_in(self.dataset)

    @cached_property
    def batched(self) -> Dataset:
        data, codec = self.dataset, cast(SceneCodec, self.spec.codec)
        rows = np.flatnonzero(data.splits != SKIPPED)
        sizes = list(in_parallel(codec.size_of, taken(data.index.items, rows)))
        tiles = [
            (row, tuple(np.divide(box, np.array(size)[:, None]).ravel().tolist()))
            for row, size in zip(rows.tolist(), sizes, strict=True)
            for box in codec.boxes(*size)
        ]
        if len(tiles) == len(rows):
            return data

        def tile(items: Sequence[Item], one: tuple[int, tuple[float, ...]]) -> Item:
            return items[one[0]] if one[1] == (0, 1, 0, 1) else Subject(items[one[0]], one[1])

        index = Index(data.index.origin, target_images=Lazy(partial(tile, data.index.target_images), tiles))
        index.add((data.index.names[row] for row, _ in tiles), Lazy(partial(tile, data.index.items), tiles), None)
        index.splits = data.splits[[row for row, _ in tiles]].tolist()
        with muted():
            return Dataset.unchecked(index, data.spec)

    def feature_rows(self, encoder: Encoder) -> list[Array]:
        return [np.union1d(self.batched.rows("train"), self.batched.rows("val"))]

    def cache_features(self, encoder: Encoder, device: torch.device) -> None:
        size = len(self.feature_rows(encoder)[0]) * encoder.features * encoder.kept_as.itemsize
        if self.features or cache.make_room(size):
            return super().cache_features(encoder, device)
        return log.info(
            f"They would take {cache.amount(size)}, more than the cache has, so each step computes its own."
        )

    @cached_property
    def shares(self) -> Array:
        """Each class's share of the labelled pixels of some training tiles."""
        stored, rows = self.batched.stored_targets, self.batched.sample("train", COUNTED_MASKS)
        counts = sum(np.bincount(stored[row[None]].ravel(), minlength=VOID + 1) for row in rows)
        return (own := np.asarray(counts)[: len(masks_of(self.spec).values)]) / max(1, own.sum())
