"""With one class to an item: what the classifier is compared with, and how its run is summed up."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ladle.core.supervised.scorer import Baseline, Predictions, Scorer
from ladle.data import Array, Classes, Dataset
from ladle.evaluation import intervals
from ladle.evaluation.trees import boosted_trees, suit_trees
from ladle.files import Json
from ladle.inference import Scores, SupervisedModel
from ladle.report import Figure, Summary
from ladle.tasks.classifier.baseline import linear_baseline
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import scores_of

OVERFIT_GAP = 0.1


@dataclass(frozen=True)
class ClassScorer(Scorer[Classes]):
    is_imbalanced: bool
    is_balanced_in_training: bool

    def baseline(self, data: Dataset) -> Baseline:
        if not suit_trees(data):
            return linear_baseline(data, self.is_balanced_in_training)
        trees = boosted_trees(data, data.targets, len(data.spec.classes), self.is_balanced_in_training)
        return Baseline("trees", lambda rows: torch.from_numpy(trees(rows)).log().float())

    def results(self, own: Predictions[Classes], baseline: Predictions[Classes]) -> Json:
        data, classes = self.data, own.target.names
        test, theirs = (scores_of(one.target, one.outputs, data.truth(one.rows)) for one in (own, baseline))
        counts = [each["count"] for each in test["per_class"].values()]
        key, count = "accuracy", float(sum(counts))
        if self.is_imbalanced:  # A mean of recalls is as uncertain as a share of this many items.
            key, count = "balanced_accuracy", len(counts) ** 2 / sum(1 / n for n in counts)
        commonest = classes[np.bincount(data.targets[data.rows("train")]).argmax()]
        hits = test["per_class"].get(commonest, {"count": 0})["count"]
        majority = {"class": commonest, "accuracy": hits / sum(counts), "balanced_accuracy": bool(hits) / len(counts)}
        interval = intervals.named(key, intervals.wilson(test[key], count))
        return {"test": test, "interval": interval, "baseline": theirs, "majority": majority}

    def on_training_items(self, outputs: Tensor, rows: Array) -> Scores:
        return {"accuracy": float((outputs.argmax(dim=1).numpy() == self.data.targets[rows]).mean())}

    def figures(self, model: SupervisedModel, outputs: Tensor, rows: Array, scores: Scores) -> list[Figure]:
        assert isinstance(model, ClassifierModel)
        return class_figures(model, outputs, self.data, rows)


def summary(results: Json) -> Summary:
    test, key, trained = results["test"], results["interval"]["score"], results["train"]["accuracy"]
    columns = {"model": test, f"{results['baseline']['name']} baseline": results["baseline"]}
    if key == "balanced_accuracy":
        columns[f"always '{results['majority']['class']}'"] = results["majority"]
    worst = test["per_class"][test["worst_class"]]
    overfitted = trained > max(
        test["accuracy"] + OVERFIT_GAP, intervals.wilson(test["accuracy"], results["counts"]["test"])[1]
    )
    doubt = f"The model has overfitted: it gets {trained:.0%} of training items right. Add data."
    return Summary(
        columns,
        rows={
            "accuracy": ".1%",
            "balanced_accuracy": ".1%",
            "macro_f1": ".3f",
            "roc_auc": ".3f",
            "calibration_error": ".3f",
        },
        notes=[f"Worst class: '{test['worst_class']}', with {worst['recall']:.1%} of {worst['count']:,} found."],
        headline=(key, 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
        doubts=[doubt] if overfitted else [],
    )
