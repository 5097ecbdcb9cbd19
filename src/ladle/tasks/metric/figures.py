"""Where an embedding goes wrong."""

from functools import partial
from pathlib import Path

import numpy as np

from ladle.data import Array, Dataset
from ladle.report import Chart, Figure, Series, Table, pictures, roc_chart
from ladle.tasks.metric.model import MetricModel
from ladle.tasks.metric.pair_files import read_pairs
from ladle.tasks.metric.pairs import Pairs
from ladle.tasks.metric.scores import similarities
from ladle.tasks.metric.trial import Trial

MOST_PAIRS = 12


def figures(model: MetricModel, data: Dataset, split: str, run: Path) -> list[Figure]:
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
    ]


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
