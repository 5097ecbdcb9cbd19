"""What a classifier is compared with, and how its run is summed up."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ladle.data.dataset import Dataset
from ladle.data.flat import flat_inputs
from ladle.data.samplers import by_class
from ladle.inference.model import Scores
from ladle.report.summary import Summary
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import classifier_scores

MOST_ITEMS = 10_000
MOST_ITERATIONS = 100
STRENGTHS = (1e-3, 1e-2, 1e-1, 1.0)  # scikit-learn's C.
NEVER = -30.0  # The logit of a class that the baseline has not seen.


def conclude(model: ClassifierModel, data: ClassifierDataModule) -> dict[str, Any]:
    dataset = data.dataset
    test = model.scores(dataset, "test")
    commonest = model.classes[data.class_counts.argmax()]
    hits = test["per_class"].get(commonest, {"count": 0})["count"]
    majority = {
        "class": commonest,
        "accuracy": hits / len(dataset.rows("test")),
        "balanced_accuracy": bool(hits) / len(test["per_class"]),
    }
    baseline = linear_baseline(dataset, balanced=data.balance != "none")
    return {"test": test, "baseline": {"name": "linear", **baseline}, "majority": majority}


def linear_baseline(data: Dataset, balanced: bool) -> Scores:
    """Logistic regression on the standardised values, with the regularisation that does best on validation data."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    # A plain sample of a large data set could miss a rare class.
    rarest = [rows[:10] for rows in by_class(data.rows("train"), data.targets)]
    train, val = np.union1d(data.sample("train", MOST_ITEMS), np.concatenate(rarest)), data.sample("val", MOST_ITEMS)
    scaler = StandardScaler()
    inputs = scaler.fit_transform(flat_inputs(data, train))
    linear = LogisticRegression(
        max_iter=MOST_ITERATIONS // len(STRENGTHS), warm_start=True, class_weight="balanced" if balanced else None
    )

    def scores(weights: tuple[Any, Any], rows: Any) -> Scores:
        logits = torch.full((len(rows), len(data.spec.classes)), NEVER)
        for start in range(0, len(rows), MOST_ITEMS):
            part = slice(start, start + MOST_ITEMS)
            margins = scaler.transform(flat_inputs(data, rows[part])) @ weights[0].T + weights[1]
            if margins.shape[1] == 1:
                margins = np.hstack([np.zeros_like(margins), margins])
            logits[part, linear.classes_] = torch.from_numpy(margins).float()
        return classifier_scores(logits, torch.from_numpy(data.targets[rows]), data.spec.classes)

    def fits() -> Iterator[tuple[Any, Any]]:
        for strength in STRENGTHS:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", (ConvergenceWarning, UserWarning))  # type: ignore[arg-type]
                linear.set_params(C=strength).fit(inputs, data.targets[train])
            yield linear.coef_.copy(), linear.intercept_.copy()

    best = max(fits(), key=lambda weights: scores(weights, val)["balanced_accuracy" if balanced else "accuracy"])
    return scores(best, data.rows("test"))


def summary(results: dict[str, Any], data: ClassifierDataModule) -> Summary:
    test = results["test"]
    columns = {"model": test, "linear baseline": results["baseline"]}
    if data.is_imbalanced:
        columns[f"always '{results['majority']['class']}'"] = results["majority"]
    worst = test["per_class"][test["worst_class"]]
    return Summary(
        columns,
        rows={"accuracy": ".1%", "balanced_accuracy": ".1%", "macro_f1": ".3f", "roc_auc": ".3f"},
        notes=[f"Worst class: '{test['worst_class']}', with {worst['recall']:.1%} of {worst['count']:,} found."],
        headline=("balanced_accuracy" if data.is_imbalanced else "accuracy", 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
    )
