"""Where a regressor goes wrong."""

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Values
from ladle.inference import Scores
from ladle.report import Chart, Figure, Series, Table, pictures
from ladle.tensors import Dataset

MOST_CHARTS = 12
MOST_DOTS = 1000
MOST_ERRORS = 24


def regression_figures(values: Values, predictions: Tensor, data: Dataset, rows: Array, scores: Scores) -> list[Figure]:
    truth, some = data.truth(rows), np.random.default_rng(0).permutation(len(rows))[:MOST_DOTS]
    charts = [
        _predicted_against_true(values, place, *(values.restored(one[some])[:, place] for one in (predictions, truth)))
        for place in range(min(len(values.names), MOST_CHARTS))
    ]
    each = scores["per_target"]
    columns = "target", *each[values.names[0]]
    worst = _errors(values, predictions, truth).amax(dim=1).argsort(descending=True, stable=True)[:MOST_ERRORS].numpy()
    return [
        *charts,
        Table(
            "per_target",
            "Each target",
            columns,
            [(name, *own.values()) for name, own in each.items()],
            shows_items=False,
        ),
        predictions_table("worst", "The worst errors", values, predictions[worst], data, rows[worst]),
    ]


def predictions_table(name: str, title: str, values: Values, predictions: Tensor, data: Dataset, rows: Array) -> Table:
    """List some items, each by the target that is furthest off. `loss` is its squared error in standard deviations."""
    truth = data.truth(rows)
    numbers = {"true": truth, "prediction": predictions}
    if values.below:
        numbers["low"], numbers["high"] = map(torch.from_numpy, values.interval(predictions))
    numbers = {key: torch.from_numpy(values.restored(column)) for key, column in numbers.items()}
    numbers["loss"] = _errors(values, predictions, truth).square()
    cells = [
        (values.names[place], *(column[at, place].item() for column in numbers.values()), data.index.names[rows[at]])
        for at, place in enumerate(_errors(values, predictions, truth).argmax(dim=1).tolist())
    ]
    shown = pictures(data.plain.codec, data.plain.inputs(rows))
    return Table(name, title, ("target", *numbers, "input"), cells, shown)


def _errors(values: Values, predictions: Tensor, truth: Tensor) -> Tensor:
    """In standard deviations, so that targets can be compared."""
    return (predictions - truth).abs() / torch.tensor(values.stds)


def _predicted_against_true(values: Values, place: int, predicted: Array, true: Array) -> Chart:
    target, ends = values.names[place], [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    series = [Series("items", true, predicted, "dots"), Series("exact", ends, ends, "guide")]
    name, logarithmic = f"predicted_{place + 1}" if place else "predicted", values.skewed[place] and ends[0] > 0
    return Chart(
        name, f"Predicted against true: {target}", ("true", "predicted"), series, logarithmic, shows_items=True
    )
