"""A trained embedding."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ladle.console import log
from ladle.data import SKIPPED, Dataset
from ladle.data.splits.record import Record, held_out, warn_if_seen
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Columns, Graph, Model, Records, Scores, records
from ladle.settings import Count, check
from ladle.tasks.metric.calibration import Calibration
from ladle.tasks.metric.gallery import Gallery
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.pair_files import find_pairs, read_pairs
from ladle.tasks.metric.pairs import Pairs
from ladle.tasks.metric.trial import Trial

SEARCH_FAR = 0.01


class MetricModel(Model):
    verbs = ("verify", "search", "embed", "eval", "export")
    build_net = MetricNet
    net: MetricNet
    scores_by_group = True

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.card.settings["calibration"])

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    def graphs(self) -> dict[str, Graph]:
        return {"whole": Graph(lambda batch: {"embedding": self.net.embed(batch)})}

    def verify(self, a: object, b: object, far: float | None = None) -> Json:
        """Whether two inputs show the same identity: `same`, `similarity` (a cosine) and `threshold`.

        The threshold is the one that was most accurate on validation pairs, or the one for the false accept rate `far`.
        """
        threshold = self.calibration.for_pair(far)
        first, second = (self.results(self.net.embed, one) for one in (a, b))
        if len(first) != 1 or len(second) != 1:
            raise LadleError(
                f"verify compares one input with one, not {len(first):,} with {len(second):,}. Use search."
            )
        similarity = float(np.clip(first[0] @ second[0], -1, 1))
        return {"same": similarity >= threshold, "similarity": similarity, "threshold": threshold}

    def search(self, gallery: object, queries: object, k: int = 5, far: float = SEARCH_FAR) -> Records:
        """Each query's `k` nearest identities: `input`, `rank`, `match`, `label`, `similarity`, `same` and `error`.

        `gallery` is data as for training. `far` is the chance that a stranger is the `same` as anyone in it.
        """
        return records(self.matches(gallery, queries, k, far))

    def matches(self, source: object, queries: object, k: int, far: float) -> Iterator[Columns]:
        check("k", k, Count)
        gallery = Gallery.open(source, self)
        threshold = self.calibration.for_gallery(far, len(gallery.names), len(gallery.starts))
        k = min(k, len(gallery.starts))
        for names, embeddings, errors in self.stream(self.net.embed, queries):
            found, similarity = gallery.nearest(np.nan_to_num(embeddings), k)
            query, rank = np.nonzero((errors == "")[:, None] | (np.arange(k) == 0))  # One row for an error.
            read, item = errors[query] == "", found[query, rank]
            yield {
                "input": names[query],
                "rank": rank + 1,
                "match": np.where(read, gallery.names[item], ""),
                "label": np.where(read, gallery.labels[item], ""),
                "similarity": np.where(read, similarity[query, rank].clip(-1, 1), np.nan),
                "same": read & (similarity[query, rank] >= threshold),
                "error": errors[query],
            }

    def eval(self, data: object, pairs: str | os.PathLike[str] | None = None) -> Scores:
        """The scores on a file's pairs. Without one: on the run's recorded pairs, or on pairs drawn from other data."""
        dataset, record = self.dataset(data), self.record()
        if pairs is None and self.run_dir and record and not record.differences(dataset):
            pairs = recorded if (recorded := self.run_dir / "pairs.csv").exists() else None
            dataset = record.restore(dataset)
            return self.scores(dataset, "test", read_pairs(pairs, dataset) if pairs else None)
        given = None
        if pairs is None:
            dataset = held_out(
                dataset.without(dataset.labels == "", "with no identity") if dataset.index.classes else dataset, record
            )
        else:
            given = read_pairs(find_pairs(pairs, dataset), dataset)
            named = np.isin(np.arange(len(dataset.index)), [given.a, given.b])
            theirs = np.isin(dataset.labels, list(set(dataset.labels[named]) - {""})) & (dataset.splits != SKIPPED)
            dataset = replace(dataset, splits=np.where(named | theirs, "test", SKIPPED))
            warn_if_seen(dataset, record)
        _warn_if_known(dataset, record)
        return self.scores(dataset, "test", given)

    def scores(self, data: Dataset, split: str, pairs: Pairs | None = None) -> Scores:
        trial = Trial.of(data, split, self.card.settings["pair_seed"], pairs)
        return trial.scores(trial.embed(partial(self.apply, self.net.embed)), self.calibration.threshold)


def _warn_if_known(data: Dataset, record: Record | None) -> None:
    trained = {item.label for item in record.items.values() if item.split == "train"} if record else set()
    tested = set(data.labels[data.rows("test")]) - {""}
    if known := tested & trained:
        log.warning(f"The model trained on {len(known):,} of these {len(tested):,} identities, going by their names.")


MODEL = MetricModel
