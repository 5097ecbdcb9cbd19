"""Show which of a table's columns a model relies on."""

import torch
from torch import Tensor

from ladle.data import Array, Classes, Tags, Values
from ladle.evaluation.columns import importances
from ladle.inference import SupervisedModel
from ladle.report import Figure, Table
from ladle.tensors import Dataset

BAR = 20


def column_figures(model: SupervisedModel, data: Dataset, rows: Array) -> list[Figure]:
    if not (columns := data.codec.columns):
        return []

    def answers(batch: Tensor) -> Tensor:
        outputs, target = model.apply(model.net, batch), model.target
        assert isinstance(target, Classes | Tags | Values)
        return (
            outputs / outputs.new_tensor(target.stds)
            if isinstance(target, Values)
            else torch.from_numpy(target.probs(outputs))
        )

    changes = importances(answers, data, rows)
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
