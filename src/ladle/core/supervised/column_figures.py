"""Show which of a table's columns a model relies on."""

from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Classes, Tags, Values
from ladle.evaluation.columns import SHUFFLED_ITEMS, importances
from ladle.inference import SupervisedModel
from ladle.inference.features import cached_features
from ladle.nets.encoders.joint import JointEncoder
from ladle.report import Figure, Table
from ladle.tensors import Dataset

BAR = 20


def column_figures(model: SupervisedModel, data: Dataset, rows: Array) -> list[Figure]:
    if not (columns := data.codec.columns):
        return []

    def answers(*batches: Tensor) -> Tensor:
        outputs, target = model.apply(model.net.from_features if model.net.joint else model.net, *batches), model.target
        assert isinstance(target, Classes | Tags | Values)
        return (
            outputs / outputs.new_tensor(target.stds)
            if isinstance(target, Values)
            else torch.from_numpy(target.probs(outputs))
        )

    changes = _of_inputs(answers, model, data, rows) if model.net.joint else importances(answers, data, rows)
    total, most = sum(changes.values()) or 1, max(changes.values()) or 1
    cells = [
        (str(columns[at].name), columns[at].kind, f"{change / total:.0%}", "█" * round(BAR * change / most))
        for at, change in sorted(changes.items(), key=lambda one: -one[1])
    ]
    note = "How much the model's answers change when a column is shuffled. Columns that say the same share their part."
    if len(changes) < len(columns):
        note += f" Of {len(columns):,} columns, these {len(changes)} tell most by themselves."
    return [
        Table("columns", "Which columns matter", ("column", "kind", "share", ""), cells, note=note, shows_items=False)
    ]


def _of_inputs(answers: Callable[..., Tensor], model: SupervisedModel, data: Dataset, rows: Array) -> dict[int, float]:
    """Return `importances` for rows of several inputs. It shuffles their features, so no encoder runs again."""
    owners = cast(JointEncoder, model.net.encoder.body).columns
    some = np.random.default_rng(0).permutation(rows)[: SHUFFLED_ITEMS // 2]
    features = torch.from_numpy(cached_features(data, rows, model.net.encoder, model.device).of(some))
    stored, sizes = data.inputs(some), [codec.blank().size for codec in data.spec.inputs.values()]
    before, inputs = answers(features, stored), np.repeat(range(len(sizes)), sizes)

    def change(column: int) -> float:
        pairs = (features, owners == column), (stored, inputs == column)  # N-grams come from the stored text.
        mixed = (torch.where(torch.from_numpy(is_own), own.roll(1, 0), own) for own, is_own in pairs)
        return (answers(*mixed) - before).abs().mean().item()

    return {column: change(column) for column in range(len(data.codec.columns))}
