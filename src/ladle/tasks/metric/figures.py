"""Where an embedding goes wrong."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ladle.data import Array, Subject
from ladle.data.codecs.image import ImageCodec
from ladle.report import Chart, Figure, Series, Table, pictures, roc_chart
from ladle.report.sheet import side_by_side
from ladle.tasks.metric.model import MetricModel
from ladle.tasks.metric.verification.pair_files import read_pairs
from ladle.tasks.metric.verification.pairs import Pairs
from ladle.tasks.metric.verification.scores import similarities
from ladle.tasks.metric.verification.trial import Trial, can_be_scored
from ladle.tensors import Dataset

MOST_PAIRS = 12
MOST_PHOTOS = 24


def figures(model: MetricModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    if "train" not in data.splits and not can_be_scored(data, split):
        return subject_figures(data)
    pairs = read_pairs(run / "pairs.csv", data) if split == "test" and (run / "pairs.csv").exists() else None
    trial = Trial.of(data, split, model.card.settings["pair_seed"], pairs)
    similarity = similarities(trial.embed(partial(model.apply, model.net.embed)), trial.pairs)
    return figures_from(similarity, trial, model.threshold)


def figures_from(similarity: Array, trial: Trial, threshold: float) -> list[Figure]:
    pairs, rising = trial.pairs, np.argsort(similarity)
    accepted, same = similarity[rising] >= threshold, pairs.same[rising]
    false_accepts, false_rejects = rising[accepted & ~same][::-1][:MOST_PAIRS], rising[~accepted & same][:MOST_PAIRS]
    return [
        roc_chart(pairs.same, similarity, ("false accept rate", "true accept rate")),
        _histograms(similarity, pairs.same, threshold),
        *(
            pairs_table(name, title, trial, pairs.where(chosen), similarity[chosen])
            for name, title, chosen in (
                ("false_accepts", "The worst false accepts", false_accepts),
                ("false_rejects", "The worst false rejects", false_rejects),
            )
        ),
        *subject_figures(trial.data),
    ]


def subject_figures(data: Dataset) -> list[Figure]:
    """The photos that did not have exactly one face, or not the right one. The first few of each are shown."""
    kinds: dict[tuple[str, str], Callable[[Subject], bool]] = {
        ("no_face", "Photos with no face"): lambda subject: subject.error == data.codec.no_subject,
        ("several_faces", "Photos with several faces, and the one taken"): lambda subject: subject.others > 0,
        ("odd_faces", "Photos that match no other of their person"): lambda subject: not subject.agrees,
    }
    tables: list[Figure] = []
    for (name, title), applies in kinds.items():
        if rows := [row for row, subject in enumerate(data.index.subjects) if applies(subject)]:
            shown, subjects = rows[:MOST_PHOTOS], data.index.subjects
            cells = [(data.index.names[row], 0 if subjects[row].error else subjects[row].others + 1) for row in shown]
            whole = ImageCodec(shape=data.codec.shape).decode_all([data.index.items[row] for row in shown])[0]
            drawn = side_by_side(whole, None if name == "no_face" else data.store.array[np.array(shown)])
            tables.append(Table(name, title, ("photo", "faces"), cells, drawn, note=f"{len(rows):,} in all."))
    return tables


def pairs_table(name: str, title: str, trial: Trial, pairs: Pairs, similarity: Array) -> Table:
    """A changed view of an unlabelled item is shown as the item itself."""
    data = trial.data.plain
    a, b = (trial.rows[places % len(trial.rows)] for places in (pairs.a, pairs.b))
    names = ([data.index.names[row] for row in rows] for rows in (a, b))
    cells = list(zip(similarity.tolist(), *names, strict=True))
    return Table(name, title, ("similarity", "a", "b"), cells, pictures(data.codec, data.inputs(a), data.inputs(b)))


def _histograms(similarity: Array, same: Array, threshold: float) -> Chart:
    edges = np.histogram_bin_edges(similarity, int(np.clip(len(same) // 25, 8, 40)))
    counts = {label: np.histogram(similarity[kind], edges)[0] for label, kind in (("same", same), ("different", ~same))}
    series = [Series(label, (edges[1:] + edges[:-1]) / 2, heights, "area") for label, heights in counts.items()]
    line = Series(f"threshold {threshold:.3f}", [threshold] * 2, [0, max(map(max, counts.values()))], "guide")
    return Chart("similarities", "How similar pairs are", ("cosine similarity", "pairs"), [*series, line])
