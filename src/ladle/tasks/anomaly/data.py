"""Good items to remember and to set the threshold on. Defects are only ever tested."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ladle.console import log, muted
from ladle.core import DataSettings, TaskDataModule
from ladle.data import SKIPPED, Array, Batch, Classes, Codec, Dataset, Index, Spec, Target
from ladle.data.codecs import PlaneCodec, fields_to_json, json_to_fields
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.tiled import TiledCodec
from ladle.data.store.decoding import chunked, in_parallel
from ladle.data.store.transfer import send
from ladle.errors import RunFailed, counted, listed
from ladle.settings import Positive, defaults
from ladle.tasks.anomaly.labels import good_labels, is_defective
from ladle.tasks.anomaly.tiling import cut

DEFAULTS = defaults("task/anomaly")["data"]


@dataclass(frozen=True, kw_only=True)
class AnomalyDataSettings(DataSettings):
    good: str | int | bool | list[str | int] | None = None
    reduction: Positive = DEFAULTS["reduction"]


class AnomalyDataModule(TaskDataModule):
    """A batch's `input` is the tiles of its items, and `item` is the place of each tile's item in the batch."""

    Settings = AnomalyDataSettings
    settings: AnomalyDataSettings
    takes_any_encoder = True

    def infer_codec(self, index: Index) -> Codec:
        with muted():  # It would speak of whole images, and of the start of a recording.
            codec = super().infer_codec(index)
        if type(codec) is not ImageCodec:
            return codec
        tiled = TiledCodec(**json_to_fields(fields_to_json(codec)), reduction=self.settings.reduction)
        height, width, _ = np.median(tiled.sizes(index.sample(index.items)), axis=0).astype(int).tolist()
        count = counted(len(tiled.boxes((height, width))), "tile")
        log.info(f"An image of the typical {height}x{width} is seen as {count} of {codec.shape[1]}x{codec.shape[2]}.")
        return tiled

    def infer_target(self, index: Index, codec: Codec) -> Target:
        given = self.settings.good
        names = [] if given is None else given if isinstance(given, list) else [given]
        return Classes(good_labels(index, [str(name) for name in names]))

    def decode(self, index: Index, spec: Spec) -> Dataset:
        return Dataset.decode(index, spec, in_tiles=True)

    def split(self, data: Dataset) -> Dataset:
        defective, is_test = is_defective(data) & (data.splits != SKIPPED), data.splits == "test"
        unlabelled = data.labels == ""
        data = data.without(unlabelled & (is_test | (defective.any() & (data.splits == ""))), "with no label")
        if (defective & is_test).any():
            data, defective = data.without(defective & ~is_test, "with a defect, outside the test"), defective & is_test
        if defective.any():
            masks = sum(data.index.mask_of(row) is not None for row in np.flatnonzero(defective).tolist())
            kinds, have_masks = (
                listed(np.unique(data.labels[defective])),
                f", and {masks:,} have masks" if masks else "",
            )
            log.info(f"{counted(defective.sum(), 'item')} with defects ({kinds}) are only tested{have_masks}.")
        # Without the defects, a test that has no good items of its own gets some.
        drawn = super().split(replace(data, splits=np.where(defective, SKIPPED, data.splits)))
        return replace(drawn, splits=np.where(defective, "test", drawn.splits))

    def gather(self, rows: Array, device: torch.device | None = None) -> Batch:
        """Tiles are cut from the sources, and are not stored: a fit sees each only once."""
        device, codec = device or self._device, self.spec.codec
        items = [self.dataset.index.to_decode[row] for row in rows]
        chunks = chunked(items, 1 if isinstance(codec, PlaneCodec) else len(items))
        each = [one for chunk in in_parallel(lambda some: cut(codec, some), chunks) for one in chunk]
        for item, (_, error) in zip(items, each, strict=True):
            if error:
                raise RunFailed(f"{item} can no longer be read: {error}.")
        owners = np.arange(len(rows)).repeat([len(tiles.stored) for tiles, _ in each])
        return {
            "input": codec.prepare(send(np.concatenate([tiles.stored for tiles, _ in each]), device)),
            "item": send(owners, device),
            "target": send(self._is_defective[rows], device),
            "index": send(rows, device),
        }

    @cached_property
    def _is_defective(self) -> Array:
        return is_defective(self.dataset)
