"""The verbs of an embedding that need no torch."""

from collections.abc import Iterator

import numpy as np

from ladle.console import log
from ladle.data import Index
from ladle.errors import LadleError
from ladle.files import Json
from ladle.runtime.predictor import Columns, Predictor, Records, records
from ladle.runtime.stream import Outputs, without_errors
from ladle.settings import Count, check
from ladle.tasks.metric.identification.embedding_cache import embed_cached
from ladle.tasks.metric.identification.gallery import Gallery
from ladle.tasks.metric.verification.calibration import Calibration

SEARCH_FAR = 0.01


class MetricPredictor(Predictor):
    needs = {"verify": ["embed"], "search": ["embed"], "embed": ["embed"]}

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.card.settings["calibration"])

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    def verify(self, a: object, b: object, far: float | None = None) -> Json:
        """Whether two inputs show the same identity: `same`, `similarity` (a cosine) and `threshold`.

        The threshold is the one that was most accurate on validation pairs, or the one for the false accept rate `far`.
        A face model compares the most prominent face of each, and adds those as `box_a` and `box_b`.
        """
        threshold = self.calibration.for_pair(far)
        one, other = self.collect(a), self.collect(b)
        if len(one) != 1 or len(other) != 1:
            raise LadleError(f"verify compares one input with one, not {len(one):,} with {len(other):,}. Use search.")
        first, second = self._subjects_to_verify(one), self._subjects_to_verify(other)
        similarity = float(np.clip(first.results[0] @ second.results[0], -1, 1))
        boxes = {"box_a": first.boxes[0].tolist(), "box_b": second.boxes[0].tolist()} if self.codec.place_length else {}
        return {"same": similarity >= threshold, "similarity": similarity, "threshold": threshold, **boxes}

    def _subjects_to_verify(self, index: Index) -> Outputs:
        found = without_errors(self.embed_subjects(index), index)
        if len(found.rows) > 1:
            log.info(
                f"{index.names[0]} has {len(found.rows)} faces. This compares the most prominent; search takes all."
            )
        return found

    def search(self, gallery: object, queries: object, k: int = 5, far: float = SEARCH_FAR) -> Records:
        """Each query's `k` nearest identities: `input`, `rank`, `match`, `label`, `similarity`, `same` and `error`.

        `gallery` is data as for training. `far` is the chance that a stranger is the `same` as anyone in it.
        A face model answers for each face in a query, and adds its `box`.
        """
        return records(self.matches(gallery, queries, k, far))

    def matches(self, source: object, queries: object, k: int, far: float) -> Iterator[Columns]:
        check("k", k, Count)
        index, gallery = self.collect(queries), self.gallery_of(source)
        threshold = self.calibration.for_gallery(far, len(gallery.names), len(gallery.starts))
        k = min(k, len(gallery.starts))
        for chunk in self.embed_subjects(index):
            names, errors = np.array([index.names[row] for row in chunk.rows]), chunk.errors
            found, similarity = gallery.nearest(np.nan_to_num(chunk.results), k)
            query, rank = np.nonzero((errors == "")[:, None] | (np.arange(k) == 0))  # One row for an error.
            read, item = errors[query] == "", found[query, rank]
            yield {
                "input": names[query],
                "rank": rank + 1,
                "match": np.where(read, gallery.names[item], ""),
                "label": np.where(read, gallery.labels[item], ""),
                "similarity": np.where(read, similarity[query, rank].clip(-1, 1), np.nan),
                "same": read & (similarity[query, rank] >= threshold),
                **({"box": chunk.box_texts()[query]} if self.codec.place_length else {}),
                "error": errors[query],
            }

    def gallery_of(self, source: object) -> Gallery:
        """Embed known items once, for any number of searches."""
        if isinstance(source, Gallery):
            return source
        return Gallery.of(known := self.open(source), self._survey(known), self.calibration.threshold)

    def _survey(self, index: Index) -> Outputs:
        if not self.uses_cache:
            return Outputs.joined(self.embed_subjects(index))
        return embed_cached(index, self.codec, self.engine)
