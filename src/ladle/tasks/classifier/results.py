"""What a classifier is compared with, and how its run is summed up."""

from pathlib import Path
from typing import Any

from ladle.report.summary import Summary
from ladle.tasks.classifier.baseline import linear_baseline
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.module import ClassifierModule


def conclude(model: ClassifierModel, module: ClassifierModule, run: Path) -> dict[str, Any]:
    data, dataset = module.data, module.data.dataset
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


def summary(results: dict[str, Any], module: ClassifierModule) -> Summary:
    test, data = results["test"], module.data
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
