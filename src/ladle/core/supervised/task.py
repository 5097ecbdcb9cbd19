"""These parts of a `Task` are shared by all tasks that predict labels."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import torch
from torch import Tensor

from ladle.console import muted
from ladle.core.supervised.column_figures import column_figures
from ladle.core.supervised.data import SupervisedData
from ladle.core.supervised.scorer import Predictions
from ladle.data import Array, LabelTarget, Spec
from ladle.files import Json
from ladle.inference import SupervisedModel
from ladle.nets.heads import HeadedNet
from ladle.report import Figure
from ladle.runtime.familiar import MOST_VALUES, Familiar
from ladle.tensors import Dataset

if TYPE_CHECKING:
    from ladle.learners import Learner
    from ladle.learners.baseline import Baseline

TRAIN_SAMPLE = 300
MOST_KNOWN = 4096  # A model keeps the features of at most this many training items.
MOST_COMPUTED = 500  # Without cached features, at most this many items of a split are embedded.

Trained = TypeVar("Trained", bound=SupervisedModel)
Data = TypeVar("Data", bound=SupervisedData)


def calibrate(model: Trained, learner: "Learner[Data]") -> Trained:
    """Calibrate on the validation split. A run with folds has none, and calibrates on its predictions out of fold."""
    data = learner.data.dataset
    if learner.data.settings.fold is None:
        settings, arrays = {"frozen": learner.data.features is not None}, vars(_familiar(model, learner))
        model = model.with_card(replace(model.card, settings=settings, arrays=arrays))
    if not len(val := data.rows("val")):
        return model
    return calibrated(model, learner.data.outputs_of(model.net, model.apply, val), data, val)


def _familiar(model: SupervisedModel, learner: "Learner[Data]") -> Familiar:
    data, cached, encoder = learner.data.with_validation(), learner.data.features, cast(HeadedNet, learner.net).encoder

    def features(split: str, most: int) -> Tensor:
        if cached is None:
            return model.on_rows("embed", data, data.sample(split, min(most, MOST_COMPUTED)))
        return torch.from_numpy(cached.of(data.sample(split, most)))

    train = features("train", min(MOST_KNOWN, max(1, MOST_VALUES // encoder.features)))
    return Familiar.fit(train, features("val", MOST_KNOWN), by_direction=encoder.pretrained)


def calibrated(model: Trained, outputs: Tensor, data: Dataset, rows: Array) -> Trained:
    """Return the model with a calibration from the outputs for some rows that it has not trained on."""
    truth = data.truth(rows)
    target = model.target.calibrated(outputs, truth, data.weights(rows))
    target = target.widened(outputs, truth, data.independent(rows))
    return model.with_card(replace(model.card, spec=Spec(model.codec, target)))


def conclude(
    fit_baseline: "Callable[[Json, Data], Baseline]", model: SupervisedModel, learner: "Learner[Data]", run: Path
) -> tuple[Json, list[Figure]]:
    data = learner.data.with_validation()
    test, val, baseline = data.rows("test"), data.rows("val"), fit_baseline(learner.config, learner.data)
    with muted():
        theirs = model.target.calibrated(baseline.outputs(val), data.truth(val), data.weights(val))
    own = Predictions(model.target, model.on_rows("outputs", data, test), test)
    return assess(model, learner.data, own, Predictions(theirs, baseline.outputs(test), test), baseline.name)


def assess(
    model: SupervisedModel,
    source: SupervisedData,
    own: Predictions[LabelTarget],
    baseline: Predictions[LabelTarget],
    baseline_name: str,
) -> tuple[Json, list[Figure]]:
    scorer, seen = source.scorer, source.dataset.sample("train", TRAIN_SAMPLE)
    results = scorer.results(own, baseline)
    results["baseline"] = {"name": baseline_name, **results["baseline"]}
    results["train"] = scorer.on_training_items(source.outputs_of(model.net, model.apply, seen), seen)
    if decision := getattr(model.target, "decision", None):
        results["decision"] = decision
    figures = scorer.figures(model, own.outputs, own.rows, results["test"])
    return results, [*figures, *column_figures(model, scorer.data, own.rows)]
