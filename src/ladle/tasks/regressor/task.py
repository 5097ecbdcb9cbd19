"""The regressor task."""

from functools import partial
from pathlib import Path
from typing import cast

from ladle.core.supervised.column_figures import column_figures
from ladle.data import Values
from ladle.learners.problem import Objective, Problem
from ladle.learners.supervised import supervised_task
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

    def objectives() -> list[Objective]:
        return [_objective(units, data.dataset, at) for at in range(len(units.mean))]

    return Problem(data.spec, RegressorNet, units, units.deviance, objectives, scores, MONITORS)


def _objective(units: Units, data: Dataset, at: int) -> Objective:
    """Return one target's `Units.deviance` in LightGBM's terms."""
    values, weights, mean, spread = (
        data.targets[:, at],
        data.item_weights,
        units.mean[at].item(),
        units.spread[at].item(),
    )
    if not units.skewed[at]:
        return Objective({"objective": "l2"}, (values - mean) / spread, weights, [at], lambda scores: scores[:, [at]])
    tweedie = {"objective": "tweedie", "tweedie_variance_power": 1.5}
    return Objective(tweedie, values.clip(0) / mean, weights, [at], lambda scores: spread * scores[:, [at]], 1 / spread)


def figures(model: RegressorModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    predictions = model.on_rows("outputs", data, rows := data.rows(split))
    scores = model.scores_from(predictions, data.truth(rows), data.weights(rows))
    own = regression_figures(model.target, predictions, data, rows, scores)
    return [*own, *column_figures(model, data, rows)]


TASK = supervised_task(
    problem,
    data=RegressorData,
    model=RegressorModel,
    module="ladle.tasks.regressor.module:RegressorModule",
    monitors=MONITORS,
    summary=summary,
    figures=figures,
)
