"""With tags: their thresholds, what the classifier is compared with, and how its run is summed up."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array, Dataset, Tags
from ladle.evaluation import intervals
from ladle.evaluation.linear import best_ridge
from ladle.files import Json
from ladle.report import Chart, Figure, Series, Summary, Table
from ladle.tasks.classifier.figures import MOST_MISTAKES, answers_table
from ladle.tasks.classifier.model import ClassifierModel
from ladle.tasks.classifier.scores import mean_average_precision, tag_scores

LEAST_FOR_OWN_THRESHOLD = 10  # Validation items with the tag.
TRAIN_SAMPLE = 500
OVERFIT_GAP = 0.15
BOOTSTRAP_CELLS = 2 * 10**7  # Items times tags times draws.
MOST_CURVES = 10
CURVE_POINTS = 100
MOST_LISTED = 12


def calibrated(tags: Tags, probs: Tensor, targets: Tensor) -> Tags:
    """With the threshold that gives each tag its best F1. Tags with few items share one, which all tags decide."""
    scores, has = probs.double().numpy(), targets.numpy() > 0
    shared = _best_threshold(scores.ravel(), has.ravel())
    thresholds = [
        _best_threshold(own, true) if true.sum() >= LEAST_FOR_OWN_THRESHOLD else shared
        for own, true in zip(scores.T, has.T, strict=True)
    ]
    return replace(tags, thresholds=tuple(thresholds))


def _best_threshold(scores: Array, has: Array) -> float:
    """Halfway between the last item that gets the tag and the first that does not."""
    if not has.any():
        return 0.5
    negated, place = np.unique(-scores, return_inverse=True)
    hits, answered = np.bincount(place, has).cumsum(), np.bincount(place).cumsum()
    best = int((hits / (answered + has.sum())).argmax())
    return float(-negated[best : best + 2].mean())


def conclude(model: ClassifierModel, tags: Tags, data: Dataset) -> tuple[Json, list[Figure]]:
    rows, seen, has = data.rows("test"), data.sample("train", TRAIN_SAMPLE), data.targets > 0
    logits = model.on_rows(model.net, data, rows)
    probs, truth = tags.probs(logits).numpy(), has[rows]
    draws = int(np.clip(BOOTSTRAP_CELLS // probs.size, 20, 200))
    ends = intervals.by_bootstrap(
        lambda some: mean_average_precision(probs[some], truth[some]), len(rows), draws, most=1
    )

    name, ridge = best_ridge(data, has, lambda scores, some: mean_average_precision(scores, has[some]))
    on_val, on_test = (torch.from_numpy(ridge(some)) for some in (data.rows("val"), rows))
    results = {
        "test": model.scores_from(logits, data.truth(rows)),
        "interval": intervals.named("map", ends),
        "baseline": {
            "name": name,
            **tag_scores(calibrated(tags, on_val, data.truth(data.rows("val"))), on_test, data.truth(rows)),
        },
        "train": {"map": mean_average_precision(model.on_rows(model.net, data, seen).numpy(), has[seen])},
    }
    return results, tag_figures(tags, logits, data, rows)


def tag_figures(tags: Tags, logits: Tensor, data: Dataset, rows: Array) -> list[Figure]:
    probs, truth = tags.probs(logits), data.truth(rows)
    thresholds = dict(zip(tags.names, tags.thresholds, strict=True))
    per_tag = tag_scores(tags, probs, truth)["per_tag"]
    cells = sorted(((name, *own.values(), thresholds[name]) for name, own in per_tag.items()), key=lambda row: row[1])
    columns = "tag", "average precision", "precision", "recall", "f1", "items", "threshold"
    commonest = [
        place for place in truth.sum(dim=0).argsort(descending=True)[:MOST_CURVES].tolist() if truth[:, place].any()
    ]
    curves = [_precision_by_recall(tags.names[at], probs[:, at].numpy(), truth[:, at].numpy()) for at in commonest]
    # An item's mistake is as confident as its most confident wrong decision.
    sureness = ((probs - truth).abs() * (tags.chosen(probs) != truth)).amax(dim=1).numpy()
    worst = np.argsort(-sureness, kind="stable")[: min(MOST_MISTAKES, np.count_nonzero(sureness))]
    return [
        Table("per_tag", "Each tag", columns, cells, note="The worst first. Thresholds are from validation data."),
        Chart(
            "precision_recall", "Precision and recall", ("recall", "precision"), curves, note="Of the commonest tags."
        ),
        answers_table("mistakes", "The most confident mistakes", logits[worst], data.with_target(tags), rows[worst]),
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
