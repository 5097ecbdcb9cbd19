"""`data.folds`: each fold is a run of its own inside the run, which keeps only its predictions.

A fold picks its net and tunes its head on its own training items. Like the final fit, it keeps its last step.
"""

import shutil
from pathlib import Path

import numpy as np

from ladle.config.changes import RUNTIME_KEYS, is_among
from ladle.config.compose import Candidate
from ladle.config.overrides import Config, Override, apply, flat
from ladle.console import muted
from ladle.core import SupervisedDataModule, SupervisedModule
from ladle.data.codecs import faces
from ladle.errors import LadleError
from ladle.files import read_json, writing
from ladle.inference import Model, SupervisedModel
from ladle.nets.encoders.onnx import is_onnx
from ladle.training.run.choice import choose
from ladle.training.run.folder import read_config
from ladle.training.run.range_test import with_rate_found
from ladle.training.run.setup.job import Job
from ladle.training.run.setup.parent_runs import MODELS, onnx_copy

UNWATCHED = ("tiles", "curves", "histograms", "gradient_norms")
PREDICTIONS = "predictions.npz"


def fold_count(job: Job) -> int:
    return 0 if job.config["data"].get("folds") is None else int(supervised_module(job).data.folds.max()) + 1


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
        supervised_module(job).data.with_validation()


def supervised_module(job: Job) -> SupervisedModule:
    assert isinstance(job.module, SupervisedModule)
    return job.module


def is_scored(folder: Path) -> bool:
    return (folder / PREDICTIONS).is_file()


def fold_job(job: Job, folder: Path) -> Job:
    """A fold's job as it was recorded, or else a new one, which is then recorded."""
    data: SupervisedDataModule = supervised_module(job).data
    with muted():
        if (folder / "run.json").exists() and (folder / "checkpoints").exists():
            fold = Job.build(_for_fold(read_config(folder), job, folder), data.dataset.index, folder, trust_code=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            about = read_json(job.folder / "run.json")
            saved = about["candidates"] or [{"name": "", "config": about["requested"]}]
            candidates = [Candidate(**one | {"config": _for_fold(one["config"], job, folder)}) for one in saved]
            fold = choose(candidates, data.index_of_fold(int(folder.name)), trust_code=True).stretched()
            supervised_module(fold).data.with_validation()  # If it is to be refused, then before the training.
            fold = with_rate_found(fold)
        fold.write_records(fold.config)
    return fold


def _for_fold(config: Config, job: Job, folder: Path) -> Config:
    return apply(for_inner_run(config, job, folder), [Override("data.fold", int(folder.name), "+")], resolve=False)


def for_inner_run(config: Config, job: Job, folder: Path) -> Config:
    """Return the config for a run inside a job's: on its devices and its copies of models, and without dashboards."""
    borrowed = job.folder / "borrowed"
    shared = [Override(key, value) for key, value in flat(job.config | {"logger": {}}) if is_among(key, RUNTIME_KEYS)]
    own = [Override(f"callbacks.{name}.every", None) for name in UNWATCHED]
    own += [Override("run.dir", str(folder))]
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
    module = supervised_module(fold)
    rows, baseline = module.data.dataset.rows("test"), module.scorer.baseline(module.data.with_validation())
    own, theirs = module.outputs_of(model, rows), baseline.outputs(rows)
    with writing(fold.folder / PREDICTIONS) as file:
        np.savez(file, rows=rows, model=own.numpy(), baseline=theirs.numpy(), baseline_name=baseline.name)
    for name in ("checkpoints", "borrowed", "media"):
        shutil.rmtree(fold.folder / name, ignore_errors=True)
