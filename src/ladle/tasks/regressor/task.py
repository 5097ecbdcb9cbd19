"""The regressor task: its intervals are set, and it is compared with ridge regression."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.core import Task
from ladle.data import Array, Dataset, Spec, Values
from ladle.evaluation import intervals
from ladle.evaluation.linear import best_ridge
from ladle.files import Json
from ladle.inference import Scores
from ladle.report import Figure, Summary
from ladle.tasks.regressor.data import RegressorDataModule
from ladle.tasks.regressor.figures import regression_figures
from ladle.tasks.regressor.model import RegressorModel
from ladle.tasks.regressor.module import RegressorModule
from ladle.tasks.regressor.net import REACH
from ladle.tasks.regressor.scores import per_target, regression_scores

COVERAGE = 0.9
LEAST_FOR_COVERAGE = 19  # With fewer validation items, even their worst errors are exceeded too often.
TRAIN_SAMPLE = 500
OVERFIT_GAP = 0.2
MOST_LISTED = 12


def calibrate(model: RegressorModel, module: RegressorModule) -> RegressorModel:
    data, val = module.data.dataset, module.data.dataset.rows("val")
    if len(val) < LEAST_FOR_COVERAGE:
        log.warning(f"Too few validation items ({len(val)}) to set a 90% interval: expect more true values outside it.")
    values = model.target.calibrated(module.outputs_of(model, val), data.truth(val), COVERAGE)
    return model.with_card(replace(model.card, spec=Spec(model.codec, values)))


def conclude(model: RegressorModel, module: RegressorModule, run: Path) -> tuple[Json, list[Figure]]:
    data = module.data.dataset
    rows, seen = data.rows("test"), data.sample("train", TRAIN_SAMPLE)
    predictions, truth = model.on_rows(model.net, data, rows), data.truth(rows)
    # Several targets may have different units, and only r2 has none.
    key, least, most = ("rmse", 0, np.inf) if len(model.target.names) == 1 else ("r2", -np.inf, 1)

    def score(some: Array) -> float:
        return per_target(predictions[some], truth[some])[key].mean().item()

    results = {
        "test": model.scores_from(predictions, truth),
        "interval": intervals.named(key, intervals.by_bootstrap(score, len(rows), least=least, most=most)),
        "baseline": _baseline(module.target, data),
        "train": {"r2": _r2(model.on_rows(model.net, data, seen), data, seen)},
    }
    return results, regression_figures(model.target, predictions, data, rows)


def _r2(predictions: Tensor, data: Dataset, rows: Array) -> float:
    return per_target(predictions, data.truth(rows))["r2"].mean().item()


def _baseline(values: Values, data: Dataset) -> Scores:
    """Ridge regression on the targets, or on the logarithms of skewed ones if that does better on validation data."""
    val, test = data.rows("val"), data.rows("test")
    choices = {values.skewed, (False,) * len(values.names)}
    fits = [_ridge(values, np.array(logged), data) for logged in sorted(choices)]
    name, predict = max(fits, key=lambda fit: _r2(fit[1](val), data, val))
    return {"name": name, **regression_scores(values, predict(test), data.truth(test))}


def _ridge(values: Values, logged: Array, data: Dataset) -> tuple[str, Callable[[Array], Tensor]]:
    means, unit = np.array(values.means), np.where(logged, np.array(values.means) / 100, 1)  # log1p takes zeros.
    ceiling = np.log1p(np.abs(REACH * np.array(values.greatest) / unit))

    def own_units(fitted: Array) -> Tensor:
        return torch.from_numpy(np.where(logged, np.expm1(np.minimum(fitted, ceiling)) * unit, fitted + means))

    wanted = np.where(logged, np.log1p(np.abs(data.targets / unit)), data.targets - means)
    name, predict = best_ridge(data, wanted, lambda fitted, rows: _r2(own_units(fitted), data, rows))
    return name, lambda rows: own_units(predict(rows))


def figures(model: RegressorModel, data: Dataset, split: str, run: Path) -> list[Figure]:
    return regression_figures(model.target, model.on_rows(model.net, data, rows := data.rows(split)), data, rows)


def summary(results: Json) -> Summary:
    test, baseline, trained = results["test"], results["baseline"], results["train"]["r2"]
    rows, notes = {"r2": ".3f", "coverage": ".1%"}, ["coverage is the share of true values inside their 90% interval."]
    if len(test["per_target"]) == 1:
        rows = dict.fromkeys(("rmse", "mae"), _style(test["rmse"])) | rows
    else:
        for name, own in list(test["per_target"].items())[:MOST_LISTED]:
            style, theirs = _style(own["rmse"]), baseline["per_target"][name]["rmse"]
            errors = f"rmse {own['rmse']:{style}} (baseline {theirs:{style}}), mae {own['mae']:{style}}"
            notes.append(f"'{name}': {errors}, r2 {own['r2']:.3f}, coverage {own['coverage']:.1%}.")
    doubt = f"The model has overfitted: its r2 is {trained:.2f} on training items. Add data."
    return Summary(
        {"model": test, f"{baseline['name']} baseline": baseline},
        rows,
        notes,
        headline=("rmse", -1) if "rmse" in rows else ("r2", 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
        doubts=[doubt] if trained > max(test["r2"], 0) + OVERFIT_GAP else [],
    )


def _style(error: float) -> str:
    return ",.0f" if error >= 1000 else ".4g"


TASK = Task(RegressorModule, RegressorDataModule, RegressorModel, conclude, summary, figures, calibrate)
