"""With one class to an item: what the classifier is compared with, and how its run is summed up."""

import torch

from ladle.evaluation import intervals
from ladle.files import Json
from ladle.report import Figure, Summary
from ladle.tasks.classifier.baseline import linear_baseline
from ladle.tasks.classifier.data import ClassifierDataModule
from ladle.tasks.classifier.figures import class_figures
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import classifier_scores

TRAIN_SAMPLE = 200
OVERFIT_GAP = 0.1


def conclude(model: ClassifierModel, data: ClassifierDataModule) -> tuple[Json, list[Figure]]:
    dataset = data.dataset
    rows, seen = dataset.rows("test"), dataset.sample("train", TRAIN_SAMPLE)
    logits = model.on_rows(model.net, dataset, rows)
    test = classifier_scores(logits, torch.from_numpy(dataset.targets[rows]), model.classes)
    counts = [each["count"] for each in test["per_class"].values()]
    # A mean of recalls is as uncertain as a share of this many items.
    key, count = (
        ("balanced_accuracy", len(counts) ** 2 / sum(1 / n for n in counts))
        if data.is_imbalanced
        else ("accuracy", len(rows))
    )
    commonest = model.classes[data.class_counts.argmax()]
    hits = test["per_class"].get(commonest, {"count": 0})["count"]
    right = model.on_rows(model.net, dataset, seen).argmax(dim=1).numpy() == dataset.targets[seen]
    results = {
        "test": test,
        "interval": intervals.named(key, intervals.of_share(test[key], count)),
        "baseline": linear_baseline(dataset, balanced=data.balance != "none"),
        "majority": {"class": commonest, "accuracy": hits / len(rows), "balanced_accuracy": bool(hits) / len(counts)},
        "train": {"accuracy": float(right.mean())},
    }
    return results, class_figures(logits, dataset, rows)


def summary(results: Json) -> Summary:
    test, key, trained = results["test"], results["interval"]["score"], results["train"]["accuracy"]
    columns = {"model": test, f"{results['baseline']['name']} baseline": results["baseline"]}
    if key == "balanced_accuracy":
        columns[f"always '{results['majority']['class']}'"] = results["majority"]
    worst = test["per_class"][test["worst_class"]]
    overfitted = trained > max(
        test["accuracy"] + OVERFIT_GAP, intervals.of_share(test["accuracy"], results["counts"]["test"])[1]
    )
    doubt = f"The model has overfitted: it gets {trained:.0%} of training items right. Add data or augmentation."
    return Summary(
        columns,
        rows={"accuracy": ".1%", "balanced_accuracy": ".1%", "macro_f1": ".3f", "roc_auc": ".3f"},
        notes=[f"Worst class: '{test['worst_class']}', with {worst['recall']:.1%} of {worst['count']:,} found."],
        headline=(key, 1),
        commands=[("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")],
        doubts=[doubt] if overfitted else [],
    )
