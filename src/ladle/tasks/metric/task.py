"""The metric task: an embedding is calibrated, and set beside eigenfaces and beside its backbone before training."""

import math
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core.task import Comparison, Task, Verdict
from ladle.core.trainer_settings import TrainerSettings
from ladle.data import Array, Classes, by_class
from ladle.evaluation import intervals
from ladle.files import Json
from ladle.inference import Scores
from ladle.learners import Learner, Untrained
from ladle.nets import Net
from ladle.report import Figure
from ladle.tasks.metric.baseline import auc, baseline, scores_at_best, scores_of
from ladle.tasks.metric.data import MetricData
from ladle.tasks.metric.figures import figures, figures_from, subject_figures
from ladle.tasks.metric.model import MetricModel
from ladle.tasks.metric.net import MetricNet
from ladle.tasks.metric.summary import summary
from ladle.tasks.metric.verification.calibrating import measured_calibration, own_calibration
from ladle.tasks.metric.verification.identities import Identities
from ladle.tasks.metric.verification.pair_files import write_pairs
from ladle.tasks.metric.verification.scores import MONITORS, similarities
from ladle.tasks.metric.verification.trial import Trial

TRAIN_SAMPLE = 200


def untrained(config: Json, data: MetricData) -> Learner[MetricData] | None:
    if data.needs_training(data.dataset):
        return None
    return Untrained(config, data, MONITORS, MetricNet(data.spec, config["net"]))


def frozen_features(config: Json, data: MetricData, folds: Array) -> tuple[Tensor, Net]:
    """Return a pretrained candidate's features as they come. Training would only adjust them."""
    net = MetricModel.build_net(data.spec, config["net"] | {"frozen": True})
    data.cache_features(net.encoder.eval(), torch.device(TrainerSettings.read(config["trainer"]).device_type))
    assert data.features is not None
    return torch.from_numpy(data.features.of(data.dataset.rows("train")[folds >= 0])), net


def judge(learner: Learner[MetricData], features: Tensor, rows: Array) -> Verdict:
    """Rank the others for each item that has a match among them. Its loss is 1 less its average precision."""
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))  # Ties must not favour neighbours.
    who = torch.from_numpy(learner.data.dataset.targets[rows])[order]
    directions = F.normalize(features[order] - features.mean(dim=0))
    ranked = (directions @ directions.T).fill_diagonal_(-torch.inf).argsort(descending=True, stable=True)[:, :-1]
    hits = (who[ranked] == who[:, None]).float()
    hits = hits[hits.any(dim=1)]
    precisions = (hits * hits.cumsum(dim=1) / torch.arange(1, len(rows))).sum(dim=1) / hits.sum(dim=1)
    return Verdict("map", precisions.mean().nan_to_num().item(), 1 - precisions)


def _net(learner: Learner[MetricData]) -> MetricNet:
    return cast(MetricNet, learner.net)


def calibrate(model: MetricModel, learner: Learner[MetricData]) -> MetricModel:
    settings: Json = {"pair_seed": learner.data.settings.split_seed}
    if model.codec.place_length:
        settings["labels_pick_subjects"] = learner.data.labels_pick_subjects
    if (val := learner.data.trials.get("val")) is None:
        assert model.net.onnx_preprocessing is not None
        calibration = own_calibration(model.net.onnx_preprocessing)
        model = _without_projection(model)
    else:
        features = _features(model, learner, val)
        if (net := _net(learner)).is_projection_optional and net.encoder.frozen:
            settings["projection"] = _try_projection(model, learner, val, features)
            model = model if settings["projection"]["kept"] else _without_projection(model)
        calibration = measured_calibration(
            val, _embeddings(model, features), None if model.net.project else model.net.onnx_preprocessing
        )
    settings["calibration"] = asdict(calibration)
    # The names of the training identities serve no verb, so they do not travel with the model.
    return model.with_card(replace(model.card, spec=replace(model.spec, target=Classes()), settings=settings))


def _try_projection(model: MetricModel, learner: Learner[MetricData], val: Trial, features: Tensor) -> Json:
    """Keep the projection if it gains more than a standard error, counted in identities."""
    key = learner.monitor if learner.monitor in MONITORS else next(iter(MONITORS))
    projected, plain = (val.scores(one)[key] for one in (_embeddings(model, features), F.normalize(features)))
    error = math.sqrt(max(0, plain * (1 - plain)) / len(np.unique(val.identities.who)))
    return {
        "score": key,
        "with": projected,
        "without": plain,
        "kept": MONITORS[key] * (projected - plain) > error,
    }


def _without_projection(model: MetricModel) -> MetricModel:
    card = replace(model.card, net=model.card.net | {"embedding_size": None})
    return MetricModel(card, model.net.encoder.state_dict(prefix="encoder."), model.device)


def conclude(model: MetricModel, learner: Learner[MetricData], run: Path) -> tuple[Json, list[Figure]]:
    val, test, data = learner.data.trials.get("val"), learner.data.trials.get("test"), learner.data.dataset
    results: Json = {"test": {}, "labelled": bool(data.index.classes), **_about_model(model, learner)}
    if test is None:
        return results, subject_figures(data)
    if not test.has_views:
        write_pairs(run / "pairs.csv", test.pairs, [test.data.index.names[row] for row in test.rows])

    embeddings = _embeddings(model, features := _features(model, learner, test))
    scores = test.scores(embeddings, model.threshold)
    results |= {
        "test": scores,
        "interval": intervals.named("accuracy_10fold", intervals.wilson(scores["accuracy_10fold"], scores["pairs"])),
        "train": _on_training_identities(model, learner),
        "baseline": baseline(val, test),
    }
    if val and not model.net.project:  # It is not the model that training validated.
        results["val"] = val.scores(_embeddings(model, _features(model, learner, val)))
    elif val and _net(learner).encoder.pretrained:
        results["pretrained"] = _before_training(model, learner, val, test, features)
    return results, figures_from(similarities(embeddings, test.pairs), test, model.threshold)


def _about_model(model: MetricModel, learner: Learner[MetricData]) -> Json:
    about: Json = {}
    if "val" not in learner.data.trials:
        about["own_threshold"] = model.threshold
    if "projection" in model.card.settings:
        about["projection"] = model.card.settings["projection"]
    if (
        (data := learner.data.dataset).index.subjects
        and learner.data.labels_pick_subjects
        and model.net.onnx_preprocessing
    ):
        about["picked_by_label"] = sum(
            bool(data.labels[row] and data.index.subjects[row].others) for row in data.rows("test")
        )
    return about


def _before_training(
    model: MetricModel, learner: Learner[MetricData], val: Trial, test: Trial, on_test: Tensor
) -> Scores:
    if _net(learner).encoder.frozen:
        return scores_at_best(val, _features(model, learner, val), test, on_test)
    backbone = MetricNet(learner.spec, learner.config["net"] | {"frozen": False}).encoder.to(model.device).eval()
    return scores_of(partial(model.apply, backbone.pooled), val, test)


def _features(model: MetricModel, learner: Learner[MetricData], trial: Trial) -> Tensor:
    """Return the encoder's features, from the cache if training has left them there."""
    if (cached := learner.data.features) is not None and cached.has(trial.rows) and not trial.has_views:
        return torch.from_numpy(cached.of(trial.rows))
    return trial.apply(partial(model.apply, model.net.encoder.pooled))


def _embeddings(model: MetricModel, features: Tensor) -> Tensor:
    return F.normalize(model.apply(model.net.from_features, features))


def _on_training_identities(model: MetricModel, learner: Learner[MetricData]) -> Scores:
    """Score a few items of a few identities, each from another group, unless there are too few of those."""
    data = learner.data.dataset
    rows = data.sample("train", TRAIN_SAMPLE)
    if data.spec.classes:
        rows = data.rows("train")
        rows = rows[np.unique(Identities.of(data, rows).group, return_index=True)[1]]
        people = [own[:4] for own in by_class(rows, data.targets) if len(own) > 1][: TRAIN_SAMPLE // 4]
        rows = np.concatenate(people) if len(people) > 1 else rows[:0]
    if len(rows) < 2:
        return {}
    trial = Trial.of(replace(data, splits=np.where(np.isin(np.arange(len(data.index)), rows), "train", "")), "train", 0)
    return {"roc_auc": auc(trial, _embeddings(model, _features(model, learner, trial)))}


TASK = Task(
    data=MetricData,
    model=MetricModel,
    module="ladle.tasks.metric.module:MetricModule",
    monitors=MONITORS,
    learner=untrained,
    comparison=Comparison(frozen_features, judge),
    calibrate=calibrate,
    conclude=conclude,
    summary=summary,
    figures=figures,
)
