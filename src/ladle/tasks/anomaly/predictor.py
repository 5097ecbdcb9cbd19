"""The verbs of an anomaly model, which need no torch."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ladle.console import progress
from ladle.data import Array, Index, Item, chunk_size
from ladle.data.codecs.tiles import Tiles
from ladle.data.readers import readers
from ladle.data.store.parallel import chunked, slices
from ladle.distributed import sharing
from ladle.runtime.predictor import Columns, Predictor, Records, records
from ladle.runtime.stream import Outputs
from ladle.runtime.tiles import cut, in_groups
from ladle.tasks.anomaly.overlay import overlay, picture_of, stitch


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


class AnomalyPredictor(Predictor):
    needs = {"score": ["distances_and_embedding"], "embed": ["distances_and_embedding"]}
    threshold: float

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
        parts = slices(len(items), 2 * self.engine.size)
        with progress("Scoring", len(items)) as meter:
            for found in sharing.shared(partial(self._findings, items), parts, ranks=partial(readers, items)):
                meter.advance(len(found))
                yield from found

    def _findings(self, items: Sequence[Item], parts: Sequence[slice]) -> Iterator[list[Finding]]:
        return (list(self._examine(items[part])) for part in parts)

    def _examine(self, items: Sequence[Item]) -> Iterator[Finding]:
        sizes = self.engine.sizes
        for chunk in in_groups(cut(self.codec, items), self.engine.size):
            found = self.engine("distances_and_embedding", np.concatenate([tiles.stored for tiles, _ in chunk]))
            ends = np.cumsum([len(tiles.stored) for tiles, _ in chunk])
            for (tiles, error), own in zip(chunk, np.split(found, ends[:-1]), strict=True):
                distances, embeddings = np.split(own * np.nan if error else own, [-sizes.embedding_size], axis=1)
                places = tiles._replace(stored=tiles.stored[:0].copy())  # The pixels are no longer needed.
                yield Finding(places, distances.reshape(-1, *sizes.grid), embeddings.mean(axis=0), error)

    def embed_subjects(self, index: Index) -> Iterator[Outputs]:
        for row, one in enumerate(self.findings(index.items)):
            yield Outputs(np.array([row]), np.zeros((1, 0)), one.embedding[None], np.array([one.error]))
