"""Score a single-label classifier against its baseline, and sum up its run."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ladle.core.supervised.scorer import Predictions, Scorer
from ladle.data import Array, Classes
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Figure, Summary
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import scores_of, tallies

OVERFIT_GAP = 0.1


@dataclass(frozen=True)
class ClassScorer(Scorer[Classes]):
    is_imbalanced: bool

    def results(self, own: Predictions[Classes], baseline: Predictions[Classes]) -> Json:
        data, classes = self.data, own.target.names
        truth, weights = data.truth(own.rows), data.weights(own.rows)
        test, theirs = (scores_of(one.target, one.outputs, truth, weights) for one in (own, baseline))
        counts = [each["count"] for each in test["per_class"].values()]
        key, count = "accuracy", float(sum(counts))
        if self.is_imbalanced:  # A mean of recalls is as uncertain as a share of this many items.
            key, count = "balanced_accuracy", len(counts) ** 2 / sum(1 / n for n in counts)
        commonest = classes[np.bincount(data.targets[data.rows("train")]).argmax()]
        hits = test["per_class"].get(commonest, {"count": 0})["count"]
        majority = {"class": commonest, "accuracy": hits / sum(counts), "balanced_accuracy": bool(hits) / len(counts)}
        if own.target.has_threshold and "average_precision" in test:
            key, count = "f1", test["per_class"][own.target.decision["positive"]]["count"]
        low, high = intervals.wilson(test[key], count)
        if data.index.weights or len(set(data.clusters(own.rows).tolist())) < len(truth):
            spread = self._by_clusters(own, key)
            low, high = min(low, spread[0]), max(high, spread[1])
        results = {"test": test, "interval": intervals.named(key, (low, high)), "baseline": theirs}
        return results | {"majority": majority}

    def _by_clusters(self, own: Predictions[Classes], key: str) -> tuple[float, float]:
        truth, weights = self.data.truth(own.rows), self.data.weights(own.rows)
        answers, count = torch.from_numpy(own.target.answers(own.target.probs(own.outputs))), len(own.target.names)

        def score(some: Array) -> float:
            counts, answered, hits = tallies(answers[some], truth[some], weights[some], count)
            if key == "f1":
                return (2 * hits / (counts + answered)).nan_to_num()[own.target.positive].item()
            return (hits.sum() / counts.sum() if key == "accuracy" else (hits / counts).nanmean()).item()

        return intervals.by_bootstrap(score, self.data.clusters(own.rows), most=1)

    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        return {"accuracy": float((outputs.argmax(dim=1).numpy() == self.data.targets[rows]).mean())}

    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]:
        assert isinstance(model, ClassifierModel)
        return class_figures(model, outputs, self.data, rows)


def summary(results: Json) -> Summary:
    test, key, trained = results["test"], results["interval"]["score"], results["train"]["accuracy"]
    columns = {"model": test, f"{results['baseline']['name']} baseline": results["baseline"]}
    notes, of_positive = [], {"f1": ".3f", "precision": ".1%", "recall": ".1%"} if "decision" in results else {}
    if decision := results.get("decision"):
        notes.append(
            f"The label is '{decision['positive']}' from a probability of {decision['threshold']:.2g}, which was set "
            f"on held-out items for {decision['goal']}. task.min_recall or task.min_precision sets another."
        )
    if key != "accuracy":
        columns[f"always '{results['majority']['class']}'"] = results["majority"]
    worst = test["per_class"][test["worst_class"]]
    overfitted = trained > max(
        test["accuracy"] + OVERFIT_GAP, intervals.wilson(test["accuracy"], results["counts"]["test"])[1]
    )
    doubt = f"The model has overfitted: it gets {trained:.0%} of training items right. Add data."
    return Summary(
        columns,
        rows={
            **of_positive,
            "accuracy": ".1%",
            "balanced_accuracy": ".1%",
            "macro_f1": ".3f",
            "roc_auc": ".3f",
            "average_precision": ".3f",
            "calibration_error": ".3f",
        },
        notes=[
            *notes,
            f"Worst class: '{test['worst_class']}', with {worst['recall']:.1%} of {worst['count']:,} found.",
        ],
        headline=(key, 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
        doubts=[doubt] if overfitted else [],
    )
