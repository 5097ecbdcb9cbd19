"""Score a multi-label classifier against its baseline, and sum up its run."""

import numpy as np
import torch
from torch import Tensor

from ladle.core.supervised.scorer import Predictions, Scorer
from ladle.data import Array, Tags
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Chart, Figure, Series, Summary, Table
from ladle.tasks.classifier.figures import MOST_MISTAKES, answers_table
from ladle.tasks.classifier.scores import mean_average_precision, scores_of, tag_scores

OVERFIT_GAP = 0.15
BOOTSTRAP_CELLS = 2 * 10**7  # Items times tags times draws.
MOST_CURVES = 10
CURVE_POINTS = 100
MOST_LISTED = 12


class TagScorer(Scorer[Tags]):
    def results(self, own: Predictions[Tags], baseline: Predictions[Tags]) -> Json:
        truth = self.data.truth(own.rows)
        probs, has = own.target.probs(own.outputs), truth.numpy() > 0
        draws = int(np.clip(BOOTSTRAP_CELLS // probs.size, 20, 200))
        clusters = self.data.clusters(own.rows)
        ends = intervals.by_bootstrap(lambda at: mean_average_precision(probs[at], has[at]), clusters, draws, most=1)
        return {
            "test": scores_of(own.target, own.outputs, truth),
            "interval": intervals.named("map", ends),
            "baseline": tag_scores(baseline.target, baseline.target.probs(baseline.outputs), truth),
        }

    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        return {"map": mean_average_precision(outputs.numpy(), self.data.targets[rows] > 0)}

    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]:
        target = model.target
        assert isinstance(target, Tags)
        probs, truth = torch.from_numpy(target.probs(outputs)), self.data.truth(rows)
        thresholds = dict(zip(target.names, target.thresholds, strict=True))
        cells = [(name, *own.values(), thresholds[name]) for name, own in scores["per_tag"].items()]
        columns = "tag", "average precision", "precision", "recall", "f1", "items", "threshold"
        commonest = [
            at for at in truth.sum(dim=0).argsort(descending=True)[:MOST_CURVES].tolist() if truth[:, at].any()
        ]
        curves = [
            _precision_by_recall(target.names[at], probs[:, at].numpy(), truth[:, at].numpy()) for at in commonest
        ]
        # An item's mistake is as confident as its most confident wrong decision.
        sureness = ((probs - truth).abs() * (torch.from_numpy(target.chosen(probs)) != truth)).amax(dim=1).numpy()
        worst = np.argsort(-sureness, kind="stable")[: min(MOST_MISTAKES, np.count_nonzero(sureness))]
        data, axes = self.data.with_target(target), ("recall", "precision")
        return [
            Table(
                "per_tag",
                "Each tag",
                columns,
                sorted(cells, key=lambda row: row[1]),
                note="The worst first.",
                shows_items=False,
            ),
            Chart("precision_recall", "Precision and recall", axes, curves, note="Of the commonest tags."),
            answers_table("mistakes", "The most confident mistakes", outputs[worst], data, rows[worst]),
        ]


def _precision_by_recall(name: str, probs: Array, has: Array) -> Series:
    ranks = np.flatnonzero(has[np.argsort(-probs, kind="stable")]) + 1
    hits = np.unique(np.linspace(1, len(ranks), CURVE_POINTS).astype(int))
    return Series(name, hits / len(ranks), hits / ranks[hits - 1])


def summary(results: Json) -> Summary:
    test, trained = results["test"], results["train"]["map"]
    ranked = sorted(test["per_tag"].items(), key=lambda tag: tag[1]["average_precision"])
    notes = [
        f"'{name}': average precision {own['average_precision']:.3f}, F1 {own['f1']:.3f}, on {own['count']:,} items."
        for name, own in ranked[:MOST_LISTED]
    ]
    if len(ranked) > MOST_LISTED:
        notes.append(f"Those are the worst of {len(ranked):,} tags. The report has them all.")
    doubt = f"The model has overfitted: its map is {trained:.2f} on training items. Add data."
    return Summary(
        {"model": test, f"{results['baseline']['name']} baseline": results["baseline"]},
        rows=dict.fromkeys(("map", "macro_f1", "micro_f1"), ".3f"),
        notes=notes,
        headline=("map", 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
        doubts=[doubt] if trained > max(test["map"] + OVERFIT_GAP, results["interval"]["high"]) else [],
    )
