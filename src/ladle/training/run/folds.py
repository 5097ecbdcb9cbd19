"""`data.folds`: each fold is a run of its own inside the run, which keeps only its predictions.

A fold picks its net and tunes its head on its own training items. Like the final fit, it keeps its last step.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from ladle.config.changes import RUNTIME_KEYS, is_among
from ladle.config.compose import Candidate
from ladle.config.overrides import Config, Override, apply, flat
from ladle.console import muted
from ladle.core import SupervisedDataModule, SupervisedModule
from ladle.core.supervised.scorer import Predictions
from ladle.core.supervised.task import assess, calibrated
from ladle.data import Array, LabelTarget
from ladle.data.codecs import faces
from ladle.errors import LadleError
from ladle.files import Json, optional_write, read_json, write_csv, writing
from ladle.inference import Model, SupervisedModel
from ladle.nets.encoders.onnx import is_onnx
from ladle.report import Figure
from ladle.training.run.choice import choose
from ladle.training.run.folder import read_config
from ladle.training.run.job import Job
from ladle.training.run.parent_runs import MODELS, onnx_copy
from ladle.training.run.range_test import with_rate_found

UNWATCHED = ("tiles", "curves", "histograms", "gradient_norms")
PREDICTIONS = "predictions.npz"


def fold_count(job: Job) -> int:
    return 0 if job.config["data"].get("folds") is None else int(_module(job).data.folds.max()) + 1


def fold_folders(job: Job) -> list[Path]:
    return [job.folder / "folds" / str(fold) for fold in range(fold_count(job))]


def check_folds(job: Job) -> None:
    config = job.config
    stops_early = config["callbacks"]["early_stopping"]["patience"] is not None
    if config["data"].get("folds") and (config["members"] or stops_early or config["schedule"]["name"] == "plateau"):
        raise LadleError("data.folds leaves no validation split, which plans, early stopping and plateaus go by.")
    if fold_count(job) and job.trainer.split_limits:
        raise LadleError("data.folds scores every item, so it takes no limit on the splits, and no fast_dev_run.")
    if fold_count(job):
        _module(job).data.with_validation()


def _module(job: Job) -> SupervisedModule:
    assert isinstance(job.module, SupervisedModule)
    return job.module


def is_scored(folder: Path) -> bool:
    return (folder / PREDICTIONS).is_file()


def fold_job(job: Job, folder: Path) -> Job:
    """A fold's job as it was recorded, or else a new one, which is then recorded."""
    data: SupervisedDataModule = _module(job).data
    with muted():
        if (folder / "run.json").exists() and (folder / "checkpoints").exists():
            fold = Job.build(_for_fold(read_config(folder), job, folder), data.dataset.index, folder, trust_code=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            about = read_json(job.folder / "run.json")
            saved = about["candidates"] or [{"name": "", "config": about["requested"]}]
            candidates = [Candidate(**one | {"config": _for_fold(one["config"], job, folder)}) for one in saved]
            fold = choose(candidates, data.index_of_fold(int(folder.name)), trust_code=True).stretched()
            _module(fold).data.with_validation()  # If it is to be refused, then before the training.
            fold = with_rate_found(fold)
        fold.write_records(fold.config)
    return fold


def _for_fold(config: Config, job: Job, folder: Path) -> Config:
    """It is carried out as the run now is, from the run's own copies of models, but without dashboards and pictures."""
    borrowed = job.folder / "borrowed"
    shared = [Override(key, value) for key, value in flat(job.config | {"logger": {}}) if is_among(key, RUNTIME_KEYS)]
    own = [Override(f"callbacks.{name}.every", None) for name in UNWATCHED]
    own += [Override("run.dir", str(folder)), Override("data.fold", int(folder.name), "+")]
    own += [Override(key, str(copy)) for role, key in MODELS.items() if (copy := borrowed / role).is_dir()]
    config = apply(config | {"logger": {}}, [*shared, *own], resolve=False)
    if config["net"]["name"] == job.config["net"]["name"] and (copy := borrowed / "hub").is_dir():
        config["net"]["folder"] = str(copy)
    if config["data"].get("detector"):
        config["data"]["detector"] = str(borrowed / faces.FILE)
    if is_onnx(config["net"]):
        config["net"]["path"] = str(onnx_copy(borrowed))
    return config


def score_fold(fold: Job, model: Model) -> None:
    assert isinstance(model, SupervisedModel)
    module = _module(fold)
    rows, baseline = module.data.dataset.rows("test"), module.scorer.baseline(module.data.with_validation())
    own, theirs = module.outputs_of(model, rows), baseline.outputs(rows)
    with writing(fold.folder / PREDICTIONS) as file:
        np.savez(file, rows=rows, model=own.numpy(), baseline=theirs.numpy(), baseline_name=baseline.name)
    for name in ("checkpoints", "borrowed", "media"):
        shutil.rmtree(fold.folder / name, ignore_errors=True)


@dataclass(frozen=True)
class CrossValidation:
    model: Model  # Calibrated on the predictions out of fold.
    results: Json  # As a test's would be.
    figures: list[Figure]
    folds: Json  # The entry of `results.json`.


def cross_validation(job: Job, model: Model) -> CrossValidation:
    """Pool the folds' predictions, score them, and write them to `out_of_fold.csv`."""
    assert isinstance(model, SupervisedModel)
    module, folders = _module(job), fold_folders(job)
    parts = [_read(folder / PREDICTIONS) for folder in folders]
    rows, folds = module.data.dataset.rows("train"), module.data.folds
    order, truth = np.concatenate([part["rows"] for part in parts]).argsort(), module.data.dataset.truth(rows)

    def pooled(whose: str) -> Predictions[LabelTarget]:
        outputs = torch.from_numpy(np.concatenate([part[whose] for part in parts])[order])
        with muted():
            return Predictions(model.target.cross_calibrated(outputs, truth, folds), outputs, rows)

    own = pooled("model")
    final = calibrated(model, own.outputs, truth)
    results, figures = assess(final, module, own, pooled("baseline"), str(parts[0]["baseline_name"]))
    with optional_write():
        _write_predictions(job, own, folds)
    key = results["interval"]["score"]
    each = [final.scores_from(own.outputs[folds == fold], truth[folds == fold])[key] for fold in range(len(parts))]
    about = {"items": len(rows), "scores": each, "interval": results["interval"], "baseline": results["baseline"]}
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
