"""The autoencoder task: its threshold is set, and it is compared with PCA or with a linear filter."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ladle.core.task import Task
from ladle.evaluation import intervals
from ladle.evaluation.alarms import alarm_threshold, auc_interval
from ladle.evaluation.judge import SampleScorer, sample_warnings
from ladle.evaluation.pca import Pca
from ladle.files import Json
from ladle.learners import Learner
from ladle.report import Figure, Summary
from ladle.tasks.autoencoder.baseline import linear_filter
from ladle.tasks.autoencoder.data import AutoencoderData
from ladle.tasks.autoencoder.figures import figures, figures_from
from ladle.tasks.autoencoder.model import AutoencoderModel
from ladle.tasks.autoencoder.scores import (
    MONITORS,
    anomaly_scores,
    error_scores,
    is_anomalous,
    measured,
    normal_labels,
)

TRAIN_SAMPLE = 500
OVERFIT_RATIO = 0.6


def calibrate(model: AutoencoderModel, learner: Learner[AutoencoderData]) -> AutoencoderModel:
    if not model.invertible:
        return model
    data, rate = learner.data.dataset, learner.config["task"]["false_alarm_rate"]
    threshold = alarm_threshold(measured(partial(model.apply, model.net), data, data.rows("val"))["mse"], rate)
    settings = {"threshold": threshold, "normal": normal_labels(data), "fid": learner.config["task"]["fid"]}
    return model.with_card(replace(model.card, settings=settings))


def conclude(model: AutoencoderModel, learner: Learner[AutoencoderData], run: Path) -> tuple[Json, list[Figure]]:
    data, net = learner.data.dataset, partial(model.apply, model.net)
    found = measured(net, data, test := data.rows("test"))
    scores, anomalous = model.scores_from(found, data, "test"), is_anomalous(data.labels[test], normal_labels(data))
    key = next(key for key in ("roc_auc", "iou", "mse") if key in scores)
    if key == "roc_auc":
        ends = auc_interval(scores[key], anomalous)
    else:
        ends = intervals.by_bootstrap(lambda some: error_scores(found, some)[key], data.clusters(test))
    results = {"test": scores, "interval": intervals.named(key, ends)}
    results["train"] = error_scores(measured(net, data, data.sample("train", TRAIN_SAMPLE)))

    if model.invertible:
        pca = Pca.fit(data, model.net.code_size)
        on_val, on_test = (
            measured(lambda x: pca.decode(pca.encode(x)), data, rows) for rows in (data.rows("val"), test)
        )
        alarms = anomaly_scores(
            on_test["mse"], anomalous, alarm_threshold(on_val["mse"], learner.config["task"]["false_alarm_rate"])
        )
        results["baseline"] = {"name": "pca", **error_scores(on_test), **alarms}
        if model.net.variational:
            judge = SampleScorer(model, data, "test")
            results["baseline"] |= judge.scores(pca.samples)
            results["real"] = judge.reference()
    else:
        results["baseline"] = {"name": "filter", **error_scores(measured(linear_filter(data), data, test))}
    return results, figures_from(found["mse"].numpy(), model, data, "test")


def summary(results: Json) -> Summary:
    test, trained, key = results["test"], results["train"]["mse"], results["interval"]["score"]
    is_pca, warnings = results["baseline"]["name"] == "pca", []
    columns = {"model": test, "PCA" if is_pca else "linear filter": results["baseline"]}
    rows = {"iou": ".3f", "mse": ".4g", "roc_auc": ".3f", "detection_rate": ".1%", "false_alarm_rate": ".1%"}
    rows |= {"kl": ".1f", "active_units": ".0f", "frechet": ".4g", "fid": ".1f", "precision": ".2f", "recall": ".2f"}
    commands = [("reconstruct", "INPUT", "-o", "OUT"), ("score", "INPUT"), ("embed", "INPUT", "-o", "codes.npz")]
    if not is_pca:
        commands.remove(("score", "INPUT"))
    if trained < OVERFIT_RATIO * results["val"]["mse"]:
        warnings.append(f"The model has overfitted: its mse is only {trained:.3g} on training items. Add data.")
    if "real" in results:
        columns["real items"] = results["real"]
        warnings += sample_warnings(test, results["real"])
        commands.append(("sample", "-n", "64", "-o", "OUT"))
    notes = ["PCA has the same code size."] if is_pca else []
    if "roc_auc" in test:
        notes.append("This data has defects. recipe=anomaly is made to find them, and usually finds far more.")
    return Summary(columns, rows, notes, (key, -1 if key == "mse" else 1), commands, warnings)


TASK = Task(
    data=AutoencoderData,
    model=AutoencoderModel,
    module="ladle.tasks.autoencoder.module:AutoencoderModule",
    monitors=MONITORS,
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
