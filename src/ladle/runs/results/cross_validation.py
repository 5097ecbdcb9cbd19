"""Score a run with folds by their pooled predictions."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from ladle.console import muted
from ladle.core.supervised.scorer import Predictions
from ladle.core.supervised.task import assess, calibrated
from ladle.data import Array, LabelTarget
from ladle.errors import LadleError
from ladle.files import Json, optional_write, write_csv
from ladle.inference import Model, SupervisedModel
from ladle.report import Figure
from ladle.runs.folder import read_config
from ladle.runs.folds import PREDICTIONS, fold_folders, supervised_data
from ladle.runs.job import Job


@dataclass(frozen=True)
class CrossValidation:
    model: Model  # It is calibrated on the out-of-fold predictions.
    results: Json  # They have the same keys as a test's results.
    figures: list[Figure]
    folds: Json  # This becomes the `folds` entry of `results.json`.


def cross_validation(job: Job, model: Model) -> CrossValidation:
    """Pool the folds' predictions, score them, and write them to `out_of_fold.csv`."""
    assert isinstance(model, SupervisedModel)
    source, folders = supervised_data(job), fold_folders(job)
    parts = [_read(folder / PREDICTIONS) for folder in folders]
    data, tested = source.dataset, np.concatenate([part["rows"] for part in parts])
    order = tested.argsort()
    rows, folds = tested[order], np.arange(len(parts)).repeat([len(part["rows"]) for part in parts])[order]
    truth, weights = data.truth(rows), data.weights(rows)

    def pooled(whose: str) -> Predictions[LabelTarget]:
        outputs = torch.from_numpy(np.concatenate([part[whose] for part in parts])[order])
        with muted():
            return Predictions(model.target.cross_calibrated(outputs, truth, weights, folds), outputs, rows)

    own = pooled("model")
    final = calibrated(model, own.outputs, data, rows)
    results, figures = assess(final, source, own, pooled("baseline"), str(parts[0]["baseline_name"]))
    with optional_write():
        _write_predictions(job, own, folds)
    key = results["interval"]["score"]
    members = (folds == fold for fold in range(len(parts)))
    each = [final.scores_from(own.outputs[some], truth[some], weights[some])[key] for some in members]
    about = {"items": len(rows), "scores": each, "interval": results["interval"], "baseline": results["baseline"]}
    about["untested"] = len(data.rows("train")) - len(rows)
    nets = [read_config(folder)["net"]["name"] for folder in folders]
    return CrossValidation(final, results, figures, about | {"nets": nets})


def _read(file: Path) -> dict[str, Array]:
    try:
        with np.load(file) as content:
            return dict(content)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise LadleError(f"{file} is damaged. Delete it and resume, to train that fold again.") from error


def _write_predictions(job: Job, own: Predictions[LabelTarget], folds: Array) -> None:
    index = job.data.dataset.index
    columns = {
        "input": [index.names[row] for row in own.rows],
        "fold": folds,
        "true": [index.labels[row] for row in own.rows],
        **own.target.columns(own.outputs),
    }
    write_csv(job.folder / "out_of_fold.csv", list(columns), zip(*columns.values(), strict=True))
