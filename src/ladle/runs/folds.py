"""With `data.folds`, each fold is a run of its own inside the run, and keeps only its predictions.

A fold picks its net and tunes its head on its own training items. Like the final fit, it keeps its last step.
"""

import contextlib
import math
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from ladle import code_files, migrations
from ladle.config.candidates import Candidate
from ladle.config.changes import RUNTIME_KEYS
from ladle.config.effects import is_among
from ladle.config.overrides import Config, Override, apply, flat
from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.core.supervised.data import SupervisedData
from ladle.data.codecs import faces
from ladle.data.readers import readers
from ladle.distributed import copies, sharing
from ladle.errors import LadleError
from ladle.files import writing
from ladle.inference import SupervisedModel
from ladle.learners.baseline import LearnerOf, fit_baseline
from ladle.nets.encoders.hub import with_copies
from ladle.nets.encoders.onnx import is_onnx
from ladle.runs.budget import Budget
from ladle.runs.fitting import Fitted, fit
from ladle.runs.folder import read_config
from ladle.runs.job import Job
from ladle.runs.pacing import pace
from ladle.runs.parent_runs import MODELS, onnx_copy
from ladle.runs.ranks import RunFiles
from ladle.runs.resolving import resolve
from ladle.runs.selection import select

UNWATCHED = ("tiles", "curves", "histograms", "gradient_norms")
PREDICTIONS = "predictions.npz"


def fit_folds(job: Job, budget: Budget) -> None:
    """Fit each fold that has no predictions yet, and keep its predictions and its baseline's."""
    if not (folders := fold_folders(job)):
        return
    numbers = [number for number, folder in enumerate(folders) if not (folder / PREDICTIONS).is_file()]
    # Gradient descent takes the folds one after another, each with all ranks. Otherwise each rank takes whole folds.
    is_one_by_one = any(one.uses_ranks for one in job.learners.values())
    ranks = [0] if is_one_by_one or len(numbers) < 2 else readers(job.data.dataset.index.items)
    if len(ranks) == 1:
        for number in numbers:
            log.info(f"Fold {number + 1} of {len(folders)}.")
            _fit_fold(job, number, budget.share(1 / (len(folders) - number + 1)))  # The final fit is still to come.
    else:
        log.info(f"Fitting {len(numbers)} folds on {len(ranks)} ranks.")
        for learner in job.learners.values():
            learner.prepare()
        seconds = budget.left / (math.ceil(len(numbers) / len(ranks)) + 1)
        work = partial(_fit_alone, job.config, job.data.for_other_ranks(), RunFiles.of(job.folder), seconds)
        for files in sharing.shared(work, numbers, ranks=lambda: ranks):
            for path, content in files.items():
                with writing(job.folder / path) as file:
                    file.write(content)
    log.info("The final fit, on all folds.")


def _fit_fold(job: Job, number: int, budget: Budget) -> None:
    fold = _fold_job(job, fold_folders(job)[number], budget)
    _keep_predictions(fold, fit(fold))


def _fit_alone(
    config: Config, data: TaskData, files: RunFiles, seconds: float, numbers: Sequence[int]
) -> Iterator[dict[Path, bytes]]:
    """Fit folds in this process. On another machine than the run's, yield each fold's files, its predictions last."""
    for number in numbers:
        with contextlib.ExitStack() as stack, muted():
            _fit_fold(job := Job.around(data, files.here(config, stack)), number, Budget.from_now(seconds))
            own = fold_folders(job)[number].iterdir() if copies.is_far() else ()
            made = sorted(filter(Path.is_file, own), key=lambda file: file.name == PREDICTIONS)
            yield {file.relative_to(job.folder): file.read_bytes() for file in made}


def fold_count(job: Job) -> int:
    return 0 if job.config["data"].get("folds") is None else int(supervised_data(job).folds.max()) + 1


def fold_folders(job: Job) -> list[Path]:
    return [job.folder / "folds" / str(fold) for fold in range(fold_count(job))]


def check_folds(job: Job) -> None:
    config = job.config
    stops_early = config["callbacks"]["early_stopping"]["patience"] is not None
    if config["data"].get("folds") and (
        (config["members"] and not job.shares) or stops_early or config["schedule"]["name"] == "plateau"
    ):
        raise LadleError("data.folds leaves no validation split, which plans, early stopping and plateaus go by.")
    if fold_count(job) and job.learner.settings.split_limits:
        raise LadleError("data.folds scores every item, so it takes no limit on the splits, and no fast_dev_run.")
    if fold_count(job):
        supervised_data(job).with_validation()


def supervised_data(job: Job) -> SupervisedData:
    assert isinstance(job.data, SupervisedData)
    return job.data


def _fold_job(job: Job, folder: Path, budget: Budget) -> Job:
    """Return a fold's job as it was recorded, or else a new one, which is then recorded."""
    data = supervised_data(job)
    with muted():
        if (folder / "run.json").exists() and any(folder.glob("**/checkpoints")):
            fold = Job.build(_for_fold(read_config(folder), job, folder), data.dataset.index, folder, trust_code=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            about = migrations.read(job.folder, "run")
            saved = about["candidates"] or [{"name": "", "config": about["requested"]}]
            candidates = [
                Candidate(**one | {"config": _for_fold(one["config"], job, folder), "fine_tuned": None})
                for one in saved
            ]
            fold = select(candidates, data.index_of_fold(int(folder.name)), True, budget)
            supervised_data(fold).with_validation()  # This refuses a fold that is too small before it trains.
            resolve(fold)
            pace(fold, budget)
        fold.write_records(fold.config)
    return fold


def _for_fold(config: Config, job: Job, folder: Path) -> Config:
    own = [Override("data.folds", job.config["data"]["folds"]), Override("data.fold", int(folder.name), "+")]
    return apply(for_inner_run(config, job, folder), own, resolve=False)


def for_inner_run(config: Config, job: Job, folder: Path) -> Config:
    """Return the config for a run inside a job's: on its devices and its copies of models, and without dashboards."""
    borrowed = job.folder / "borrowed"
    shared = [Override(key, value) for key, value in flat(job.config | {"logger": {}}) if is_among(key, RUNTIME_KEYS)]
    own = [Override(f"callbacks.{name}.every", None) for name in UNWATCHED]
    own += [Override("run.dir", str(folder))]
    own += [Override(key, str(copy)) for role, key in MODELS.items() if (copy := borrowed / role).is_dir()]
    config = code_files.kept_in(job.folder, apply(config | {"logger": {}}, [*shared, *own], resolve=False))
    if config["net"]["name"] == job.config["net"]["name"]:
        config["net"] = with_copies(config["net"], borrowed)
    if config["data"].get("detector"):
        config["data"]["detector"] = str(borrowed / faces.FILE)
    if is_onnx(config["net"]):
        config["net"]["path"] = str(onnx_copy(borrowed))
    return config


def _keep_predictions(fold: Job, fitted: list[Fitted]) -> None:
    data, model = cast(SupervisedData, fitted[0].learner.data), fitted[0].model
    assert isinstance(model, SupervisedModel)
    rows, baseline = (
        data.dataset.rows("test"),
        fit_baseline(cast(LearnerOf[SupervisedData], fold.task.learner), fold.config, data),
    )
    own, theirs = data.outputs_of(model.net, model.apply, rows), baseline.outputs(rows)
    with writing(fold.folder / PREDICTIONS) as file:
        np.savez(file, rows=rows, model=own.numpy(), baseline=theirs.numpy(), baseline_name=baseline.name)
    for name in ("checkpoints", "members", "borrowed", "media"):
        shutil.rmtree(fold.folder / name, ignore_errors=True)
