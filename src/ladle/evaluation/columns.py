"""Which of a table's columns give the label away, and which a model goes by."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.codecs.rows import RowCodec
from ladle.data.items import VALUES
from ladle.tensors import Dataset, prepare

SAMPLE = 2000
LEAST_ITEMS = 40
GIVES_AWAY = 0.99
SHUFFLED_ITEMS = 500
MOST_SHUFFLED = 40  # Columns.


def _spans(data: Dataset) -> list[slice]:
    ends = np.cumsum([column.width for column in data.codec.columns]).tolist()
    return [slice(end - column.width, end) for column, end in zip(data.codec.columns, ends, strict=True)]


def predictive_power(data: Dataset) -> Array:
    """For each column, how far it alone tells the label of a training item: from about 0 to 1.

    With the items sorted by a column that tells much, neighbours have like labels.
    """
    rows = data.sample("train", SAMPLE)
    truth = data.targets[rows]
    if is_classes := truth.ndim == 1:
        shares = np.unique(truth, return_counts=True)[1] / len(rows)
        by_chance, least = 1 - (shares**2).sum(), (len(shares) - 1) / len(rows)
    else:
        truth = truth.argsort(axis=0).argsort(axis=0) / len(rows) if truth.dtype.kind == "f" else truth.astype(float)
        by_chance, least = 2 * truth.var(axis=0).sum(), 0

    def of_place(values: Array) -> float:
        in_order = truth[np.argsort(values, kind="stable")]
        differences = in_order[1:] != in_order[:-1] if is_classes else (np.diff(in_order, axis=0) ** 2).sum(axis=1)
        return 1 - (differences.mean() - least) / max(by_chance - least, 1e-9)

    each = [of_place(values) for values in data.store.array[rows].T]
    return np.array([max(each[span]) for span in _spans(data)])


def leaking_columns(data: Dataset) -> list[str | int]:
    if isinstance(data.codec, RowCodec):
        return leaking_columns(data.of_input(VALUES)) if data.codec.values else []
    if not data.codec.columns or len(data.rows("train")) < LEAST_ITEMS:
        return []
    return [
        column.name for column, own in zip(data.codec.columns, predictive_power(data), strict=True) if own >= GIVES_AWAY
    ]


def importances(answers: Callable[[Tensor], Tensor], data: Dataset, rows: Array) -> dict[int, float]:
    """By column, how much the answers change when its values are shuffled among some items.

    Of a wide table, only the columns that tell most by themselves are tried.
    """
    random, spans = np.random.default_rng(0), _spans(data)
    stored = data.store.array[random.permutation(rows)[:SHUFFLED_ITEMS]]
    tried = (
        np.argsort(-predictive_power(data), kind="stable")[:MOST_SHUFFLED]
        if len(spans) > MOST_SHUFFLED
        else range(len(spans))
    )

    def answered(values: Array) -> Tensor:
        return answers(prepare(data.codec, torch.from_numpy(values)))

    before, changes = answered(stored), {}
    for column in map(int, tried):
        shuffled = stored.copy()
        shuffled[:, spans[column]] = np.roll(stored[:, spans[column]], 1, axis=0)
        changes[column] = (answered(shuffled) - before).abs().mean().item()
    return changes
