"""A trained embedding."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ladle.console import log
from ladle.data import SKIPPED, Index, Spec
from ladle.data.labels import among
from ladle.data.splits.record import Record
from ladle.data.splits.seen import held_out
from ladle.errors import LadleError
from ladle.inference import Graph, Model, Records, Scores, records
from ladle.nets.encoders.onnx.preprocessing import Cosine
from ladle.outputs import claim, has_receipt, items_output
from ladle.settings import check
from ladle.tasks.metric.identification.clusters import ALONE, MOST_ITEMS, find_groups
from ladle.tasks.metric.identification.picking import with_subjects
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.predictor import MetricPredictor
from ladle.tasks.metric.verification.pair_files import find_pairs, read_pairs
from ladle.tasks.metric.verification.pairs import Pairs
from ladle.tasks.metric.verification.trial import Trial, can_be_scored
from ladle.tensors import Dataset

Folder = str | os.PathLike[str]


class MetricModel(MetricPredictor, Model):
    verbs = ("verify", "search", "embed", "eval", "export", "cluster")
    build_net = MetricNet
    net: MetricNet
    scores_by_group = True

    def graphs(self) -> dict[str, Graph]:
        return {"whole": Graph(lambda batch: {"embedding": self.net.embed(batch)})}

    def cluster(self, inputs: object, threshold: float | None = None, sheets: Folder | None = None) -> Records:
        """Group inputs, or the faces in them, by identity: `input`, `box`, `cluster` and `error`.

        Groups are numbered from the largest, and -1 is in none. `threshold` is the mean cosine that a group needs.
        `sheets` is a folder that gets a picture of each group.
        """
        check("threshold", threshold, Cosine | None)
        if len(index := self.collect(inputs)) > MOST_ITEMS:
            raise LadleError(f"cluster takes up to {MOST_ITEMS:,} inputs, and these are {len(index):,}.")
        files = [item for item in index.items if isinstance(item, Path)]
        if sheets is not None:
            claim(sheets, has_receipt, files)
        found = self._survey(index)
        read, groups = found.errors == "", np.full(len(found.rows), ALONE)
        threshold = self.calibration.for_groups(len(groups)) if threshold is None else threshold
        groups[read] = find_groups(found.results[read], threshold)
        if sheets is not None:
            from ladle.tasks.metric.identification.sheets import write_sheets

            with items_output(sheets, files) as folder:
                write_sheets(folder, groups, found, index, self.codec)
        names = np.array(index.names)[found.rows]
        return records([{"input": names, "box": found.box_texts(), "cluster": groups, "error": found.errors}])

    def _decode(self, index: Index, spec: Spec, by_label: bool) -> Dataset:
        if spec.codec.place_length:
            index, _ = with_subjects(index, self.net.encoder, spec.codec, by_label)
        return Dataset.decode(index, spec)

    def eval(self, data: object, pairs: str | os.PathLike[str] | None = None) -> Scores:
        """The scores on a file's pairs. Without one: on the run's recorded pairs, or on pairs drawn from other data."""
        by_label = pairs is None and self.card.settings.get("labels_pick_subjects", False)
        dataset, record = self.dataset(data, partial(self._decode, by_label=by_label)), self.record()
        if pairs is None and self.run_dir and record and not record.differences(dataset):
            pairs = recorded if (recorded := self.run_dir / "pairs.csv").exists() else None
            dataset = record.restore(dataset)
            return self.scores(dataset, "test", read_pairs(pairs, dataset) if pairs else None)
        given = None if pairs is None else read_pairs(find_pairs(pairs, dataset), dataset)
        if given is not None:
            named = np.isin(np.arange(len(dataset.index)), [given.a, given.b])
            theirs = among(dataset.labels, set(dataset.labels[named]) - {""}) & (dataset.splits != SKIPPED)
            dataset = replace(dataset, splits=np.where(named | theirs, "test", SKIPPED))
        elif dataset.index.classes:
            dataset = dataset.without(dataset.labels == "", "with no identity")
        clean, about = held_out(dataset, self.seen())
        if given is not None and "copies" in about:
            raise LadleError(f"The model has used {about['copies']:,} images of these pairs. Train it with data.pairs.")
        _warn_if_known(clean, record)
        return self.scores(clean, "test", given) | about

    def engine_scores(self, data: Dataset, split: str) -> Scores:
        if not can_be_scored(data, split):
            return {}
        trial = Trial.of(data, split, self.card.settings["pair_seed"])
        return trial.scores(self.on_rows("embed", data, trial.rows), self.calibration.threshold)

    def scores(self, data: Dataset, split: str, pairs: Pairs | None = None) -> Scores:
        trial = Trial.of(data, split, self.card.settings["pair_seed"], pairs)
        return trial.scores(trial.embed(partial(self.apply, self.net.embed)), self.calibration.threshold)


def _warn_if_known(data: Dataset, record: Record | None) -> None:
    trained = {item.label for item in record.items.values() if item.split == "train"} if record else set()
    tested = set(data.labels[data.rows("test")]) - {""}
    if known := tested & trained:
        log.warning(f"The model trained on {len(known):,} of these {len(tested):,} identities, going by their names.")


MODEL = MetricModel
