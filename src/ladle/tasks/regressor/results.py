"""Score a regressor against its baseline, and sum up its run."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from ladle.core.supervised.scorer import Predictions, Scorer
from ladle.data import Array, Values
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Figure, Summary
from ladle.tasks.regressor.figures import regression_figures
from ladle.tasks.regressor.scores import per_target, regression_scores
from ladle.tensors import Dataset

OVERFIT_GAP = 0.2
MOST_LISTED = 12


class ValueScorer(Scorer[Values]):
    def results(self, own: Predictions[Values], baseline: Predictions[Values]) -> Json:
        truth, weights, clusters = self.data.truth(own.rows), self.data.weights(own.rows), self.data.clusters(own.rows)
        # Several targets may have different units, and only r2 has none.
        key, least, most = ("rmse", 0, np.inf) if len(own.target.names) == 1 else ("r2", -np.inf, 1)

        def score(some: Array) -> float:
            return per_target(own.outputs[some], truth[some], weights[some])[key].mean().item()

        return {
            "test": regression_scores(own.target, own.outputs, truth, weights),
            "interval": intervals.named(key, intervals.by_bootstrap(score, clusters, least=least, most=most)),
            "baseline": regression_scores(replace(baseline.target, below=()), baseline.outputs, truth, weights),
        }

    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        return {"r2": _r2(outputs, self.data, rows)}

    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]:
        assert isinstance(model.target, Values)
        return regression_figures(model.target, outputs, self.data, rows, scores)


def _r2(predictions: Tensor, data: Dataset, rows: Array) -> float:
    return per_target(predictions, data.truth(rows), data.weights(rows))["r2"].mean().item()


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
