"""What an autoencoder keeps, and what it loses."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from ladle.data import Array
from ladle.report import Chart, Figure, Series, Table, draw, interpolations, roc_chart, sheets, side_by_side
from ladle.tasks.autoencoder.model import AutoencoderModel
from ladle.tasks.autoencoder.scores import is_anomalous, measured, normal_labels
from ladle.tensors import Dataset

SHOWN = 12
MOST_DOTS = 1000
MOST_COLOURS = 10


def figures(model: AutoencoderModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    errors = measured(partial(model.apply, model.net), data, data.rows(split))["mse"]
    return figures_from(errors.numpy(), model, data, split)


def figures_from(errors: Array, model: AutoencoderModel, data: Dataset, split: str) -> list[Figure]:
    rows, some, made = data.rows(split), data.sample(split, MOST_DOTS), data.spec.output
    noun = "reconstructions" if model.invertible else "outputs"

    def table(name: str, title: str, places: Array) -> Table:
        inputs, cells = data.inputs(rows[places]), [(float(errors[at]), data.index.names[rows[at]]) for at in places]
        target = None if model.invertible else draw(made, data.truth(rows[places]))
        drawn = side_by_side(draw(data.codec, inputs), target, draw(made, model.apply(model.net, inputs)))
        note = "Each input, then what comes back." if model.invertible else "Input, target and output."
        return Table(name, title, ("mse", "input"), cells, drawn, note=note)

    tables: list[Figure] = [
        table(noun, noun.capitalize(), np.searchsorted(rows, some[:SHOWN])),
        table("worst", f"The worst {noun}", np.argsort(-errors)[:SHOWN]),
    ]
    if not model.invertible:
        return tables
    codes, anomalous = model.on_rows("embed", data, some), is_anomalous(data.labels[rows], normal_labels(data))
    shown: list[Figure] = [_code_map(codes, data.labels[some])]
    if anomalous.any() and not anomalous.all():
        shown.append(roc_chart(anomalous, errors, ("false alarm rate", "detection rate")))
    shown += [*tables, *(interpolations(model, codes) if "decode" in model.verbs else [])]
    if model.net.variational:
        shown += sheets(
            "samples", "Samples", data.codec, torch.cat(list(model.sample_like(data, split, 64))), 16, shows_items=False
        )
    return shown


def _code_map(codes: torch.Tensor, labels: Array) -> Chart:
    centred = (codes - codes.mean(dim=0)).numpy()
    plane = np.pad(centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, ((0, 0), (0, 2)))[:, :2]
    if len(np.unique(labels)) > MOST_COLOURS:
        labels = np.full(len(labels), "")
    groups = {name or "items": labels == name for name in np.unique(labels).tolist()}
    series = [Series(name, plane[chosen, 0], plane[chosen, 1], "dots") for name, chosen in groups.items()]
    return Chart(
        "codes", "A map of the codes", ("first principal axis", "second principal axis"), series, shows_items=True
    )
