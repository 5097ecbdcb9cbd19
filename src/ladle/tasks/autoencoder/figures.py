"""What an autoencoder keeps, and what it loses."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.report.figures import Chart, Figure, Series, Table, roc_chart
from ladle.report.interpolation import interpolations
from ladle.report.sheet import pictures, sheets, side_by_side
from ladle.tasks.autoencoder.dense import measured
from ladle.tasks.autoencoder.model import AutoencoderModel
from ladle.tasks.autoencoder.scores import is_anomalous, normal_labels

SHOWN = 12
MOST_DOTS = 1000
MOST_COLOURS = 10


def figures(model: AutoencoderModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    if data.spec.target:
        return dense_figures(
            measured(partial(model.apply, model.net), data, data.rows(split))["mse"].numpy(), model, data, split
        )
    return figures_from(model.on_rows(model.net.score, data, data.rows(split)).numpy(), model, data, split)


def figures_from(errors: Array, model: AutoencoderModel, data: Dataset, split: str) -> list[Figure]:
    rows, some = data.rows(split), data.sample(split, MOST_DOTS)
    codes, anomalous = model.on_rows(model.net.embed, data, some), is_anomalous(data.labels[rows], normal_labels(data))

    def reconstructions(name: str, title: str, places: Array) -> Table:
        inputs = data.inputs(rows[places])
        cells = [(float(errors[place]), data.index.names[rows[place]]) for place in places]
        shown = pictures(data.spec, inputs, model.apply(model.net, inputs))
        return Table(name, title, ("mse", "input"), cells, shown, note="Each input, then what comes back.")

    shown: list[Figure] = [_code_map(codes, data.labels[some])]
    if anomalous.any() and not anomalous.all():
        shown.append(roc_chart(anomalous, errors, ("false alarm rate", "detection rate")))
    shown += [
        reconstructions("reconstructions", "Reconstructions", np.searchsorted(rows, some[:SHOWN])),
        reconstructions("worst", "The worst reconstructions", np.argsort(-errors)[:SHOWN]),
        *interpolations(model, codes),
    ]
    if model.net.variational:
        shown += sheets("samples", "Samples", data.spec, torch.cat(list(model.like(data, split, 64))), 16)
    return shown


def dense_figures(errors: Array, model: AutoencoderModel, data: Dataset, split: str) -> list[Figure]:
    rows, made = data.rows(split), data.spec.made

    def table(name: str, title: str, places: Array) -> Table:
        inputs, cells = data.inputs(rows[places]), [(float(errors[at]), data.index.names[rows[at]]) for at in places]
        drawn = data.spec.draw(inputs), made.draw(data.wanted(rows[places])), made.draw(model.apply(model.net, inputs))
        return Table(name, title, ("mse", "input"), cells, side_by_side(*drawn), note="Input, target and output.")

    some = np.searchsorted(rows, data.sample(split, SHOWN))
    return [table("outputs", "Outputs", some), table("worst", "The worst outputs", np.argsort(-errors)[:SHOWN])]


def _code_map(codes: torch.Tensor, labels: Array) -> Chart:
    centred = (codes - codes.mean(dim=0)).numpy()
    plane = np.pad(centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, ((0, 0), (0, 2)))[:, :2]
    names = np.unique(labels).tolist()
    groups = (
        {name or "items": labels == name for name in names}
        if len(names) <= MOST_COLOURS
        else {"items": labels == labels}
    )
    series = [Series(name, plane[chosen, 0], plane[chosen, 1], "dots") for name, chosen in groups.items()]
    return Chart("codes", "A map of the codes", ("first principal axis", "second principal axis"), series)
