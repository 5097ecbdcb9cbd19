"""The regressor task."""

from pathlib import Path

from ladle.core import Task
from ladle.core.supervised.column_figures import column_figures
from ladle.core.supervised.task import calibrate, conclude
from ladle.data import Dataset
from ladle.report import Figure
from ladle.tasks.regressor.data import RegressorDataModule
from ladle.tasks.regressor.figures import regression_figures
from ladle.tasks.regressor.model import RegressorModel
from ladle.tasks.regressor.module import RegressorModule
from ladle.tasks.regressor.results import summary


def figures(model: RegressorModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    predictions = model.on_rows(model.net, data, rows := data.rows(split))
    scores = model.scores_from(predictions, data.truth(rows), data.weights(rows))
    own = regression_figures(model.target, predictions, data, rows, scores)
    return [*own, *column_figures(model, data, rows)]


TASK = Task(RegressorModule, RegressorDataModule, RegressorModel, conclude, summary, figures, calibrate)
