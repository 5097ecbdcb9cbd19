"""Set an autoencoder's threshold, and compare it with PCA of the same code size."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ladle.console import log
from ladle.data.dataset import Dataset
from ladle.data.items import Array
from ladle.evaluation import intervals
from ladle.evaluation.judge import Judge, doubts
from ladle.evaluation.pca import Pca
from ladle.inference.model import Scores
from ladle.report.figures import Figure
from ladle.report.summary import Summary
from ladle.tasks.autoencoder.dense import dense_scores, linear_filter, measured
from ladle.tasks.autoencoder.figures import dense_figures, figures_from
from ladle.tasks.autoencoder.model import AutoencoderModel
from ladle.tasks.autoencoder.module import AutoencoderModule
from ladle.tasks.autoencoder.scores import alarm_threshold, error_scores, is_anomalous, normal_labels

TRAIN_SAMPLE = 500
OVERFIT_RATIO = 0.6


def conclude(model: AutoencoderModel, module: AutoencoderModule, run: Path) -> tuple[dict[str, Any], list[Figure]]:
    data, rate = module.data.dataset, module.false_alarm_rate
    if data.spec.target:
        return _conclude_dense(model, data)
    val, test, normal = data.rows("val"), data.rows("test"), normal_labels(data)
    if (len(val) + 1) * rate < 1:
        log.warning(f"Too few validation items ({len(val)}) to set a false-alarm rate of {rate:g}: expect more alarms.")
    threshold = alarm_threshold(model.on_rows(model.net.score, data, val), rate)
    model.card = replace(model.card, settings={"threshold": threshold, "normal": normal, "fid": module.fid})

    pca = Pca.fit(data, model.net.code_size)

    def pca_errors(rows: Any) -> Tensor:
        squares = (
            ((pca.decode(pca.encode(chunk)) - chunk) / data.spec.scale()).square() for chunk in data.chunks(rows)
        )
        return torch.cat([chunk.flatten(1).mean(dim=1) for chunk in squares])

    baseline = error_scores(pca_errors(test), data.labels[test], normal, alarm_threshold(pca_errors(val), rate))
    errors = model.on_rows(model.net.score, data, test)
    scores = model.scores_from(errors, data, "test")
    results: dict[str, Any] = {
        "test": scores,
        "interval": _interval(errors.numpy(), is_anomalous(data.labels[test], normal), scores),
        "baseline": {"name": "pca", **baseline},
        "train": {"mse": model.on_rows(model.net.score, data, data.sample("train", TRAIN_SAMPLE)).mean().item()},
    }
    if model.net.variational:
        judge = Judge.of(model, data, "test")
        results["baseline"] |= judge.scores(pca.samples)
        results["real"] = judge.reference()
    return results, figures_from(errors.numpy(), model, data, "test")


def _conclude_dense(model: AutoencoderModel, data: Dataset) -> tuple[dict[str, Any], list[Figure]]:
    net, rows = partial(model.apply, model.net), data.rows("test")
    found = measured(net, data, rows)
    key = "iou" if "union" in found else "mse"
    results = {
        "test": dense_scores(found),
        "interval": intervals.named(
            key, intervals.by_bootstrap(lambda some: dense_scores(found, some)[key], len(rows))
        ),
        "baseline": {"name": "filter", **dense_scores(measured(linear_filter(data), data, rows))},
        "train": dense_scores(measured(net, data, data.sample("train", TRAIN_SAMPLE))),
    }
    return results, dense_figures(found["mse"].numpy(), model, data, "test")


def _interval(errors: Array, anomalous: Array, scores: Scores) -> dict[str, Any]:
    if "roc_auc" in scores:  # An AUC is at most as uncertain as a share of the smaller side's items.
        return intervals.named(
            "roc_auc", intervals.of_share(scores["roc_auc"], min(anomalous.sum(), (~anomalous).sum()))
        )
    return intervals.named("mse", intervals.by_bootstrap(lambda chosen: errors[chosen].mean(), len(errors)))


def summary(results: dict[str, Any]) -> Summary:
    test, variational, trained = results["test"], "real" in results, results["train"]["mse"]
    columns = {"model": test, "PCA": results["baseline"]}
    overfitted = [f"The model has overfitted: its mse is only {trained:.3g} on training items. Add data."]
    if trained >= OVERFIT_RATIO * results["val"]["mse"]:
        overfitted = []
    if results["baseline"]["name"] == "filter":
        return Summary(
            {"model": test, "linear filter": results["baseline"]},
            {"iou": ".3f", "mse": ".4g"},
            notes=[],
            doubts=overfitted,
            headline=("iou", 1) if "iou" in test else ("mse", -1),
            commands=[("reconstruct", "INPUT", "-o", "OUT"), ("embed", "INPUT", "-o", "codes.npz")],
        )
    rows = {"mse": ".4g", "roc_auc": ".3f", "detection_rate": ".1%", "false_alarm_rate": ".1%"}
    rows |= {"kl": ".1f", "active_units": ".0f", "frechet": ".4g", "fid": ".1f", "precision": ".2f", "recall": ".2f"}
    commands = [("reconstruct", "INPUT", "-o", "OUT"), ("score", "INPUT"), ("embed", "INPUT", "-o", "codes.npz")]
    return Summary(
        columns | ({"real items": results["real"]} if variational else {}),
        rows,
        notes=["PCA has the same code size."],
        doubts=overfitted + (doubts(test, results["real"]) if variational else []),
        headline=("roc_auc", 1) if "roc_auc" in test else ("mse", -1),
        commands=[*commands, ("sample", "-n", "64", "-o", "OUT")] if variational else commands,
    )
