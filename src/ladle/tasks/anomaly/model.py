"""A memory of good items, by which others are scored."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladle.console import log, progress
from ladle.data import Array, Index, Item, Spec, chunk_size
from ladle.data.codecs.tiles import Tiles
from ladle.data.items import BadItem
from ladle.data.lazy import taken
from ladle.data.readers import readers
from ladle.data.store.parallel import chunked, slices
from ladle.distributed import sharing
from ladle.errors import listed
from ladle.evaluation.alarms import alarm_scores
from ladle.inference import Columns, Graph, Model, Records, Scores, records
from ladle.inference.stream import Outputs
from ladle.inference.tiles import cut, in_groups
from ladle.tasks.anomaly.labels import is_defective
from ladle.tasks.anomaly.net import AnomalyNet
from ladle.tasks.anomaly.overlay import overlay, picture_of, stitch
from ladle.tasks.anomaly.pixels import PixelAuc, read_mask
from ladle.tensors import Dataset, prepare


class Finding(NamedTuple):
    """About one item. With an error, its numbers are NaN."""

    tiles: Tiles
    distances: Array  # Tiles x rows x columns of patches.
    embedding: Array
    error: str

    @property
    def score(self) -> float:
        return float(self.distances.max())

    @property
    def map(self) -> Array:
        return stitch(self.distances, self.tiles)


class Examined(NamedTuple):
    """About the items of a split."""

    rows: Array
    scores: Tensor
    embeddings: Tensor
    of_pixels: Scores


class AnomalyModel(Model):
    verbs = ("score", "embed", "eval", "export")
    build_net = AnomalyNet
    net: AnomalyNet
    threshold: float

    @property
    def also_holds(self) -> str:
        return "The exception is its memory, which has deep features of patches of single items." * self.net.has_maps

    def score(self, inputs: object, maps: bool = False) -> Records:
        """A record for each input: `input`, `score`, `unusual`, `map` if asked for, and `error`.

        `map` has the input's own size, and says how far each place is from all that good items showed. The score is
        that of the farthest. An item is `unusual` if it scores above the threshold from the validation data.
        """
        return records(self.scored(inputs, maps))

    def scored(self, inputs: object, maps: bool) -> Iterator[Columns]:
        index = self.collect(inputs)
        findings = self.findings(index.items)
        for names in chunked(index.names, 1 if maps else chunk_size(self.codec)):
            some = list(islice(findings, len(names)))
            scores = np.array([one.score for one in some], np.float32)
            columns = {"input": np.array(names), "score": scores, "unusual": scores > self.threshold}
            if maps:
                columns["map"] = np.fromiter((one.map for one in some), object)  # They may differ in size.
            yield columns | {"error": np.array([one.error for one in some])}

    def draw_map(self, item: Item, distances: Array) -> Array:
        return overlay(picture_of(item, self.codec), distances, self.threshold)

    def findings(self, items: Sequence[Item]) -> Iterator[Finding]:
        parts = slices(len(items), 2 * self.pass_size)
        with progress("Scoring", len(items)) as meter:
            for found in sharing.shared(partial(self._findings, items), parts, ranks=partial(readers, items)):
                meter.advance(len(found))
                yield from found

    def _findings(self, items: Sequence[Item], parts: Sequence[slice]) -> Iterator[list[Finding]]:
        return (list(self._examine(items[part])) for part in parts)

    def _examine(self, items: Sequence[Item]) -> Iterator[Finding]:
        def examine(stored: Tensor) -> Tensor:
            distances, embeddings = self.net(prepare(self.codec, stored))
            return torch.cat([distances.flatten(1), embeddings], dim=1)

        for chunk in in_groups(cut(self.codec, items), self.pass_size):
            stored = torch.from_numpy(np.concatenate([tiles.stored for tiles, _ in chunk]))
            ends = np.cumsum([len(tiles.stored) for tiles, _ in chunk])
            for (tiles, error), own in zip(
                chunk, np.split(self.apply(examine, stored).numpy(), ends[:-1]), strict=True
            ):
                distances, embeddings = np.split(own * np.nan if error else own, [-self.net.embedding_size], axis=1)
                places = tiles._replace(stored=tiles.stored[:0].copy())  # The pixels are no longer needed.
                yield Finding(places, distances.reshape(-1, *self.net.grid), embeddings.mean(axis=0), error)

    def embed_subjects(self, index: Index) -> Iterator[Outputs]:
        for row, one in enumerate(self.findings(index.items)):
            yield Outputs(np.array([row]), np.zeros((1, 0)), one.embedding[None], np.array([one.error]))

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            distances, _ = self.net(batch)
            return {"score": distances.amax(dim=(1, 2)), "map": distances}

        return {"whole": Graph(whole)}

    def dataset(self, source: object, decode: Callable[[Index, Spec], Dataset] | None = None) -> Dataset:
        return super().dataset(source, decode or partial(Dataset.decode, in_tiles=True))

    def scores(self, data: Dataset, split: str) -> Scores:
        return self.scores_from(self.examined(data, split), data)

    def examined(self, data: Dataset, split: str) -> Examined:
        rows, defective, pixels = data.rows(split), is_defective(data), PixelAuc(self.threshold)
        if defective[rows].all() and len(kinds := np.unique(data.labels[rows])) > 1:
            log.warning(f"All of {listed(kinds)} count as defects. If one of them is good, rename it to 'good'.")
        scores, embeddings = [], []
        for row, one in zip(rows, self.findings(taken(data.index.to_decode, rows)), strict=True):
            scores.append(one.score)
            embeddings.append(one.embedding)
            if data.index.masks and self.net.has_maps:
                mask = self.mask(data, row, one.tiles.size) if defective[row] else np.zeros(one.tiles.size, bool)
                if mask is not None:
                    pixels.add(one.map, mask)
        return Examined(rows, torch.tensor(scores), torch.from_numpy(np.stack(embeddings)), pixels.scores())

    @staticmethod
    def mask(data: Dataset, row: int, size: tuple[int, ...]) -> Array | None:
        files = data.index.masks_of(row)
        try:
            return np.any([read_mask(file, size) for file in files], axis=0) if files else None
        except BadItem as error:
            log.warning(f"Going on without the mask {listed(files)}: {error}.")
            return None

    def scores_from(self, found: Examined, data: Dataset) -> Scores:
        defective, labels = is_defective(data)[found.rows], data.labels[found.rows]
        scores, alarms = alarm_scores(found.scores, defective, self.threshold), (found.scores > self.threshold).numpy()
        per_defect = {
            kind: {"detection_rate": float(alarms[labels == kind].mean()), "items": int((labels == kind).sum())}
            for kind in np.unique(labels[defective]).tolist()
        }
        return scores | found.of_pixels | ({"per_defect": per_defect} if per_defect else {})


MODEL = AnomalyModel
