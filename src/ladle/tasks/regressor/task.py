"""The regressor task."""

from functools import partial
from pathlib import Path
from typing import cast

from ladle.core.supervised.column_figures import column_figures
from ladle.core.supervised.task import calibrate, conclude
from ladle.core.task import Task
from ladle.data import Values
from ladle.learners.linear import Problem, linear_learner, probe_score
from ladle.report import Figure
from ladle.tasks.regressor.data import RegressorData
from ladle.tasks.regressor.figures import regression_figures
from ladle.tasks.regressor.model import RegressorModel
from ladle.tasks.regressor.net import RegressorNet, Units
from ladle.tasks.regressor.results import summary
from ladle.tasks.regressor.scores import MONITORS, regression_scores
from ladle.tensors import Dataset


def problem(data: RegressorData) -> Problem:
    units, scores = Units(data.spec), partial(regression_scores, cast(Values, data.spec.target))
    return Problem(data.spec, RegressorNet, units, units.deviance, scores, MONITORS)


def figures(model: RegressorModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    predictions = model.on_rows(model.net, data, rows := data.rows(split))
    scores = model.scores_from(predictions, data.truth(rows), data.weights(rows))
    own = regression_figures(model.target, predictions, data, rows, scores)
    return [*own, *column_figures(model, data, rows)]


TASK = Task(
    data=RegressorData,
    model=RegressorModel,
    module="ladle.tasks.regressor.module:RegressorModule",
    monitors=MONITORS,
    learner=partial(linear_learner, problem),
    probe=partial(probe_score, problem),
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
