"""The parts of a `Task` that are the same for all that predict labels."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from ladle.console import muted
from ladle.core.supervised.column_figures import column_figures
from ladle.core.supervised.module import SupervisedModule
from ladle.core.supervised.scorer import Predictions
from ladle.data import Array, Dataset, LabelTarget, Spec
from ladle.files import Json
from ladle.inference import SupervisedModel
from ladle.inference.familiar import MOST_VALUES, Familiar
from ladle.report import Figure

TRAIN_SAMPLE = 300
MOST_KNOWN = 4096  # Training items whose features a model keeps.
MOST_COMPUTED = 500  # Of a split, if their features are not in the cache.

Trained = TypeVar("Trained", bound=SupervisedModel)


def calibrate(model: Trained, module: SupervisedModule) -> Trained:
    """On the validation split. A run with folds has none, and calibrates on its predictions out of fold."""
    data = module.data.dataset
    if module.data.settings.fold is None:
        settings, arrays = {"frozen": module.data.features is not None}, vars(_familiar(model, module))
        model = model.with_card(replace(model.card, settings=settings, arrays=arrays))
    if not len(val := data.rows("val")):
        return model
    return calibrated(model, module.outputs_of(model, val), data, val)


def _familiar(model: SupervisedModel, module: SupervisedModule) -> Familiar:
    data, cached, encoder = module.data.with_validation(), module.data.features, module.net.encoder

    def features(split: str, most: int) -> Tensor:
        if cached is None:
            return model.on_rows(model.net.embed, data, data.sample(split, min(most, MOST_COMPUTED)))
        return torch.from_numpy(cached.of(data.sample(split, most)))

    train = features("train", min(MOST_KNOWN, max(1, MOST_VALUES // encoder.features)))
    return Familiar.fit(train, features("val", MOST_KNOWN), by_direction=encoder.pretrained)


def calibrated(model: Trained, outputs: Tensor, data: Dataset, rows: Array) -> Trained:
    """Return the model with a calibration from the outputs for some rows that it has not trained on."""
    truth = data.truth(rows)
    target = model.target.calibrated(outputs, truth, data.weights(rows))
    target = target.widened(outputs, truth, data.independent(rows))
    return model.with_card(replace(model.card, spec=Spec(model.codec, target)))


def conclude(model: SupervisedModel, module: SupervisedModule, run: Path) -> tuple[Json, list[Figure]]:
    data = module.data.with_validation()
    test, val, baseline = data.rows("test"), data.rows("val"), module.scorer.baseline(data)
    with muted():
        theirs = model.target.calibrated(baseline.outputs(val), data.truth(val), data.weights(val))
    own = Predictions(model.target, model.on_rows(model.net, data, test), test)
    return assess(model, module, own, Predictions(theirs, baseline.outputs(test), test), baseline.name)


def assess(
    model: SupervisedModel,
    module: SupervisedModule,
    own: Predictions[LabelTarget],
    baseline: Predictions[LabelTarget],
    baseline_name: str,
) -> tuple[Json, list[Figure]]:
    scorer, seen = module.scorer, module.data.dataset.sample("train", TRAIN_SAMPLE)
    results = scorer.results(own, baseline)
    results["baseline"] = {"name": baseline_name, **results["baseline"]}
    results["train"] = scorer.on_training_items(module.outputs_of(model, seen), seen)
    if decision := getattr(model.target, "decision", None):
        results["decision"] = decision
    figures = scorer.figures(model, own.outputs, own.rows, results["test"])
    return results, [*figures, *column_figures(model, scorer.data, own.rows)]
