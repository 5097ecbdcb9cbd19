"""The scores against the threshold, and the items on which the model errs most."""

from pathlib import Path

import numpy as np

from ladle.data import Array
from ladle.data.codecs import PlaneCodec
from ladle.data.codecs.image.pixels import frame
from ladle.report import Chart, Figure, Series, Table, roc_chart
from ladle.tasks.anomaly.labels import is_defective
from ladle.tasks.anomaly.model import AnomalyModel, Examined
from ladle.tasks.anomaly.overlay import overlay, picture_of
from ladle.tensors import Dataset

SHOWN = 6
SIDE = 192
BINS = 40


def figures(model: AnomalyModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    return figures_from(model.examined(data, split), model, data)


def figures_from(found: Examined, model: AnomalyModel, data: Dataset) -> list[Figure]:
    scores, defective = found.scores.numpy(), is_defective(data)[found.rows]
    rising = np.argsort(scores, kind="stable")
    defects, good = rising[defective[rising]], rising[~defective[rising]]
    caught, missed = defects[scores[defects] > model.threshold], defects[scores[defects] <= model.threshold]

    def table(name: str, title: str, places: Array) -> Table:
        rows = found.rows[places[:SHOWN]]
        cells = [(float(scores[at]), data.index.names[row]) for at, row in zip(places, rows, strict=False)]
        if not len(rows) or not model.net.has_maps or not isinstance(model.codec, PlaneCodec):
            return Table(name, title, ("score", "input"), cells)
        note = "Each input, where the model finds it unusual, and any mask."
        return Table(name, title, ("score", "input"), cells, _pictures(model, data, rows), note=note)

    shown: list[Figure] = [_histogram(scores, defective, model.threshold)]
    if len(defects) and len(good):
        shown.append(roc_chart(defective, scores, ("false alarm rate", "detection rate")))
    if len(defects):
        kinds = model.scores_from(found, data)["per_defect"].items()
        rates = [(kind, own["items"], f"{own['detection_rate']:.0%}") for kind, own in kinds]
        shown.append(Table("per_defect", "Each kind of defect", ("defect", "items", "found"), rates, shows_items=False))
        shown.append(table("found", "Some defects that were found", caught[:: -(len(caught) // SHOWN or 1)]))
        shown.append(table("misses", "The worst misses", missed))
    return [*shown, table("false_alarms", "The worst false alarms", good[scores[good] > model.threshold][::-1])]


def _histogram(scores: Array, defective: Array, threshold: float) -> Chart:
    edges = np.histogram_bin_edges(np.append(scores, threshold), BINS)
    groups = {"good": scores[~defective], "defective": scores[defective]}
    shares = {name: np.histogram(own, edges)[0] / len(own) for name, own in groups.items() if len(own)}
    series = [Series(name, (edges[:-1] + edges[1:]) / 2, own, "area") for name, own in shares.items()]
    line = Series("threshold", [threshold] * 2, [0, max(own.max() for own in shares.values())], "guide")
    return Chart("scores", "Scores against the threshold", ("score", "share of the items"), [*series, line])


def _pictures(model: AnomalyModel, data: Dataset, rows: Array) -> list[Array]:
    items, drawn = [data.index.to_decode[row] for row in rows], []
    for row, item, finding in zip(rows, items, model.findings(items), strict=True):
        views = [picture := picture_of(item, model.codec), overlay(picture, finding.map, model.threshold)]
        if is_defective(data)[row] and (mask := model.mask(data, row, finding.tiles.size)) is not None:
            views.append(np.dstack([mask * np.uint8(255)] * 3))
        drawn.append(np.stack([frame(view, (SIDE, SIDE), "pad") for view in views]))
    return drawn
