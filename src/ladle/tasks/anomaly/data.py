"""Good items to remember and to set the threshold on. Defects are only ever tested."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from ladle.console import log, muted
from ladle.core.data import SAMPLE_SIZES, TaskData
from ladle.core.data.settings import DataSettings
from ladle.core.data.shots import repeat_shots
from ladle.data import NONE, SKIPPED, Array, Classes, Codec, Index, Spec, Stream, Target
from ladle.data.codecs import fields_to_json, json_to_fields
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.splits.copies import joined
from ladle.errors import RunFailed, counted, listed
from ladle.runtime.tiles import cut
from ladle.settings import Positive, defaults
from ladle.tasks.anomaly.labels import good_labels, is_defective, refuse_label_among_inputs
from ladle.tasks.anomaly.scales import with_scales
from ladle.tensors import Batch, Dataset, prepare
from ladle.tensors.transfer import send

DEFAULTS = defaults("task/anomaly")["data"]
LEAST_EVIDENCE, MOST_EVIDENCE = 10, 50  # Candidates are compared on so many defects.
USUAL_TILES = 16  # To an item.


@dataclass(frozen=True, kw_only=True)
class AnomalyDataSettings(DataSettings):
    good: str | int | bool | list[str | int] | None = None
    reduction: Positive = DEFAULTS["reduction"]


class AnomalyData(TaskData):
    """A batch's `input` is the tiles of its items, and `item` is the place of each tile's item in the batch."""

    Settings = AnomalyDataSettings
    settings: AnomalyDataSettings
    takes_any_encoder = follows_time = reads_its_files = True

    def infer_codec(self, index: Index) -> Codec:
        with muted():  # It would speak of whole images, and of the start of a recording.
            codec = super().infer_codec(index)
        if type(codec) is not ImageCodec:
            return codec
        fields = json_to_fields(fields_to_json(replace(codec, fit="stretch")))
        tiled, (height, width) = TiledCodec(**fields, reduction=self.settings.reduction), _typical_size(index)
        count = counted(len(tiled.boxes((height, width))), "tile")
        log.info(f"An image of the typical {height}x{width} is seen as {count} of {codec.shape[1]}x{codec.shape[2]}.")
        return tiled

    def infer_target(self, index: Index, codec: Codec) -> Target:
        given = self.settings.good
        names = [] if given is None else given if isinstance(given, list) else [given]
        refuse_label_among_inputs(index)
        spelling = {label.capitalize(): label for label in index.classes}  # Hydra reads `true` as Python's `True`.
        good = good_labels(
            index, [spelling.get(str(one), str(one)) if isinstance(one, bool) else str(one) for one in names]
        )
        if index.classes:
            log.info(f"The good items are those {f'labelled {listed(good)}' if good else 'with no label'}.")
        return Classes(good)

    def decode(self, index: Index, spec: Spec) -> Dataset:
        return Dataset.decode(index, spec, in_tiles=True)

    def split(self, data: Dataset) -> Dataset:
        defective, is_test = is_defective(data) & (data.splits != SKIPPED), data.splits == "test"
        if self.settings.label != NONE:  # In a test, or beside items that are labelled as good, it may be anything.
            unknown = is_test | (bool(data.spec.classes) & (data.splits == ""))
            data = data.without(unknown & (data.labels == ""), "with no label")
        if (defective & is_test).any():
            data, defective = data.without(defective & ~is_test, "with a defect, outside the test"), defective & is_test
        if defective.any():
            masks = sum(bool(data.index.masks_of(row)) for row in np.flatnonzero(defective).tolist())
            kinds, have_masks = (
                listed(np.unique(data.labels[defective])),
                f", and {masks:,} have masks" if masks else "",
            )
            log.info(f"{counted(defective.sum(), 'item')} with defects ({kinds}) are only tested{have_masks}.")
        # Without the defects, a test that has no good items of its own gets some.
        drawn = super().split(replace(data, splits=np.where(defective, SKIPPED, data.splits)))
        return replace(drawn, splits=np.where(defective, "test", drawn.splits))

    def draw(
        self, data: Dataset, strata: Array, groups: Array, copies: Array | None = None, least: int = 1
    ) -> tuple[Array, list[int]]:
        """Shots of one part stay together, unless the user has said what does."""
        together = self._together(data)
        if (shots := len(set(data.copies.tolist())) - len(set(together.tolist()))) and not any(data.index.groups):
            log.info(f"Repeat shots of a part stay in one split: {counted(shots, 'item')}. data.group=none undoes it.")
        return super().draw(data, strata, groups, together, least)

    def _together(self, data: Dataset) -> Array:
        is_said = self.settings.group is not None or any(data.index.groups)
        return joined(data.copies, data.index.groups if is_said else repeat_shots(data))

    @cached_property
    def together(self) -> Array:
        """A number for each item, shared by copies, groups and repeat shots."""
        return self._together(self.dataset)

    def _inferred(self, index: Index) -> Dataset:
        data = super()._inferred(index)
        return data if self._parent_runs else with_scales(data)

    def for_selection(self) -> Self | None:
        """The evidence is the defects outside a given test. With no given test, some are set aside from many."""
        data = self.dataset
        tested = np.flatnonzero(is_defective(data) & (data.splits == "test"))
        if "test" not in data.index.splits and not data.index.times and len(tested) >= 3 * LEAST_EVIDENCE:
            some = np.random.default_rng(0).permutation(tested)[: min(len(tested) // 3, MOST_EVIDENCE)]
            is_aside = np.isin(self.together, self.together[some]) & is_defective(data)
            if not is_aside[tested].all():
                data = replace(data, splits=np.where(is_aside, SKIPPED, data.splits))
        found = self.with_dataset(data)
        return found if len(found.evidence_rows) >= LEAST_EVIDENCE and len(self.pool) >= LEAST_EVIDENCE else None

    @cached_property
    def evidence_rows(self) -> Array:
        """The rows of defects that are not tested, and are no copies of any that are."""
        data = self.dataset
        is_tested = np.isin(data.copies, data.copies[data.splits == "test"]) | (np.array(data.index.splits) == "test")
        rows = np.setdiff1d(np.flatnonzero(is_defective(data) & ~is_tested), list(data.store.errors))
        return np.random.default_rng(0).permutation(rows)[:MOST_EVIDENCE]

    def samples(self) -> list[Array]:
        return [np.union1d(self.trial_order[: SAMPLE_SIZES[0]], self.evidence_rows)]

    def eval_size(self, ranks: int) -> int:
        """A batch has fewer items where each is many tiles."""
        codec = self.spec.codec
        tiles = len(codec.boxes(_typical_size(self.dataset.index))) if isinstance(codec, TiledCodec) else 1
        return math.ceil(self.settings.batch_size * min(1, USUAL_TILES / tiles))

    @cached_property
    def main_stream(self) -> Stream:
        return Stream(self.dataset.rows("train"), self.eval_size(1), self.seed)

    def gather(self, rows: Array, device: torch.device | None = None) -> Batch:
        """Tiles are cut from the sources, and are not stored: a fit sees each only once."""
        device, codec = device or self.device, self.spec.codec
        items = [self.dataset.index.to_decode[row] for row in rows]
        each = list(cut(codec, items))
        for item, (_, error) in zip(items, each, strict=True):
            if error:
                raise RunFailed(f"{item} can no longer be read: {error}.")
        owners = np.arange(len(rows)).repeat([len(tiles.stored) for tiles, _ in each])
        return {
            "input": prepare(codec, send(np.concatenate([tiles.stored for tiles, _ in each]), device)),
            "item": send(owners, device),
            "target": send(self._is_defective[rows], device),
            "index": send(rows, device),
        }

    @cached_property
    def _is_defective(self) -> Array:
        return is_defective(self.dataset)


def _typical_size(index: Index) -> tuple[int, int]:
    height, width, _ = np.median(ImageCodec.sizes(index.sample(index.items)), axis=0).astype(int).tolist()
    return height, width
