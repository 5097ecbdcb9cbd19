"""Carry out a run from start to finish, or continue it from wherever it stopped."""

import contextlib
import shutil
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from ladle import migrations
from ladle.config import changes
from ladle.config.candidates import Candidate
from ladle.config.effects import is_among
from ladle.config.overrides import Config, Override, flat
from ladle.config.own_module import is_own_module
from ladle.config.request import Request
from ladle.console import log
from ladle.data.readers import require_readable
from ladle.data.splits.record import FINAL
from ladle.distributed import ranks
from ladle.errors import LadleError, Unavailable, counted
from ladle.files import is_url
from ladle.inference import Model
from ladle.inference.folder import is_readable
from ladle.loggers.wandb import downloaded
from ladle.process import environment
from ladle.runs import own_module
from ladle.runs.budget import UNLIMITED, Budget
from ladle.runs.final import calibrated_like, fit_on_all_rows
from ladle.runs.fitting import explaining_out_of_memory, fit
from ladle.runs.folder import (
    Run,
    is_finished,
    locked,
    make_folder,
    read_config,
    require_trust,
    require_vacant,
)
from ladle.runs.folds import check_folds, fit_folds
from ladle.runs.harness import asked_folder, carry_out, config_for_rerun
from ladle.runs.job import Job
from ladle.runs.pacing import pace
from ladle.runs.ranks import on_rank_zero
from ladle.runs.resolving import resolve
from ladle.runs.results.finish import run_test, save
from ladle.runs.selection import candidates_for, select
from ladle.storage.mirror import mirrored, on_disk

MODEL_KEYS = ("init.path", "teacher.path", "data.encoder")
ABOUT_THE_SPLITS = (
    "data.folds",
    "data.*_fraction",
    "data.splits",
    "data.untested",
    "data.encoder",
    "callbacks.*",
    "metrics*",
)


def _stages(job: Job, budget: Budget = UNLIMITED) -> None:
    """Carry out a prepared job. Each stage goes on from what the run's folder holds."""
    with explaining_out_of_memory():
        fit_folds(job, budget)
        fitted = fit(job)
        final = fit_on_all_rows(job, fitted) if job.data.holds_out_latest else None
        save(job, run_test(job, fitted, final))


def start(request: Request, source: object = None, trust_code: bool = False, began: float | None = None) -> Run:
    """Start a run on the data that the request names, or on a `source` in memory.

    `trust_code` is for saved files. The code that the request itself names is the user's own choice.
    `run.budget` counts from when the command `began`, on the monotonic clock.
    """
    return on_rank_zero(request.config, partial(_start, request, source, trust_code, began or time.monotonic()))


def untested_model(request: Request, source: object) -> Model:
    """Select, fit and calibrate a model with no items held out for a test. Its run and its cache are temporary."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ladle-", ignore_cleanup_errors=True)))
        stack.enter_context(environment({"LADLE_CACHE": str(scratch / "cache")}))
        own = Override("run.dir", str(scratch / "run")), Override("data.untested", True, "+")
        request = replace(request, values=[*request.values, *own])
        budget = Budget.of(request.config, time.monotonic())
        job = _prepared(stack, request, source, False, budget, scratch / "run")
        stack.push(lambda _, error, __: job.close_loggers(error))
        fitted = fit(job)
        if job.data.holds_out_latest:
            return calibrated_like(fit_on_all_rows(job, fitted)[1].model, fitted[0].model)
        return fitted[0].model


def _start(request: Request, source: object, trust_code: bool, began: float) -> Run:
    if is_url(url := request.config["run"]["dir"]):
        with mirrored(url) as copy:
            here = replace(request, values=[*request.values, Override("run.dir", str(copy))])
            return _start(here, source, trust_code, began)
    if is_own_module(request.config):
        if request.config["run"]["budget"]:
            raise LadleError("run.budget cannot size your own module's training. trainer.max_time stops it in time.")
        return own_module.start(request, trust_code)
    budget = Budget.of(request.config, began)

    def prepare(stack: contextlib.ExitStack) -> Job | Path:
        asked, goes_on = asked_folder(request.config)
        local = _with_artifacts(request)
        if asked is not None and goes_on:
            saved = migrations.read(asked, "run")["requested"] if (asked / "run.json").exists() else read_config(asked)
            configs = [one.config for one in candidates_for(local, source, saved["net"].get("name") == "joint")[0]]
            picked = changes.closest(configs, saved)
            return _reopen(stack, config_for_rerun(asked, picked, trust_code), source, trust_code, changed=False)
        return _prepared(stack, local, source, trust_code, budget, asked)

    return carry_out(request.config, prepare, partial(_stages, budget=budget))


def _prepared(
    stack: contextlib.ExitStack, request: Request, source: object, trust_code: bool, budget: Budget, asked: Path | None
) -> Job:
    """Select a new run's job and check it. Only then is its folder made, which stays locked while the stack lives."""
    candidates, job = _selected(request, source, trust_code, budget)
    assert job.candidate is not None
    _say_sizes(job)
    check_folds(job)
    _check(job)
    resolve(job)
    pace(job, budget)
    folder = make_folder(asked, job.config["recipe"])
    stack.enter_context(locked(folder))
    require_vacant(folder)
    job.config["run"]["dir"] = str(folder)
    job.write_records(job.candidate.config, request.words, candidates if job.choice else ())
    return job


def _selected(
    request: Request, source: object, trust_code: bool, budget: Budget, several: bool = True
) -> tuple[list[Candidate], Job]:
    """Return the candidates and the job of the best. Without the encoders for several inputs, it makes do with one."""
    candidates, index = candidates_for(request, source, several)
    may_fold = not any(is_among(one.key, ABOUT_THE_SPLITS) for one in request.typed)
    try:
        return candidates, select(candidates, index, trust_code, budget, may_fold)
    except Unavailable as error:
        if candidates[0].config["net"].get("name") != "joint" or not several or request.choices.get("net"):
            raise
        log.warning(f"Going on with one input. {error}")
        return _selected(request, source, trust_code, budget, several=False)


def _with_artifacts(request: Request) -> Request:
    """Put a local copy in place of each model that is named by a URL, or as an artifact of wandb."""
    copies = {
        key: on_disk(path) if is_url(path) else downloaded(path)
        for key, path in flat(request.config)
        if key in MODEL_KEYS
    }
    found = [Override(key, str(folder)) for key, folder in copies.items() if folder]
    return replace(request, values=[*request.values, *found]) if found else request


def resume(folder: Path | str, overrides: list[Override], trust_code: bool = False) -> Run:
    return ranks.on_rank_zero(partial(_resume, folder, overrides, trust_code))


def _resume(place: Path | str, overrides: list[Override], trust_code: bool) -> Run:
    if is_url(str(place)):
        with mirrored(str(place)) as copy:
            return _resume(copy, overrides, trust_code)
    folder = Path(place)
    saved = read_config(folder.expanduser().absolute())
    config = changes.overridden(saved, overrides)
    require_trust(folder.expanduser(), config, trust_code)
    changed = bool(changes.training_changes(saved, config))
    if is_own_module(config):
        return own_module.resume(config, changed)
    if changed and config["data"].get("folds") is not None:
        raise LadleError("A resume cannot change how a run with folds trains: they would no longer score it.")
    return carry_out(config, lambda stack: _reopen(stack, config, None, trust_code, changed, False), _stages)


def _reopen(
    stack: contextlib.ExitStack,
    config: Config,
    source: object,
    trust_code: bool,
    changed: bool,
    checks_data: bool = True,
) -> Job | Path:
    """Prepare a run that exists. With `checks_data`, even a finished one has to be given the data that it had."""
    folder = Path(config["run"]["dir"])
    rebuilds = is_finished(folder) and not changed and not is_readable(folder / "model")
    done = is_finished(folder) and not changed and not rebuilds
    if done and not checks_data:
        return folder
    if not done:
        stack.enter_context(locked(folder))
    if (folder / "run.json").exists():
        changes.refuse_fixed(migrations.read(folder, "run")["started"], config)
    job = Job.build(config, source, folder, trust_code)
    if done:
        return folder
    _check(job)
    for member, learner in job.learners.items():
        had_model = (job.folder_of(member) / "model").exists() or (rebuilds and not member)
        learner.check_resume(job.folder_of(member), had_model, is_finished(folder) and not rebuilds)
    if rebuilds:
        log.warning("The run's model is missing or damaged, so it is built again.")
    (folder / "results.json").unlink(missing_ok=True)
    if changed:  # The final fit has to repeat the training as it now is.
        shutil.rmtree(folder / FINAL, ignore_errors=True)
    job.write_records(requested=config)
    return job


def _check(job: Job) -> None:
    data = job.data.dataset
    if any(one.uses_ranks for one in job.learners.values()) and job.data.reads_its_files:
        require_readable(data.index.to_decode, data.index.origin)
    for learner in job.learners.values():
        learner.check()
        if learner.config["task"].get("module"):
            try:
                job.model_of(learner)
            except LadleError as error:
                raise LadleError(
                    "A saved model could not rebuild this module's net. To change the net, use net._target_, or in an "
                    "autoencoder or a GAN override build_net."
                ) from error


def _say_sizes(job: Job) -> None:
    if isinstance(gpus := job.learner.settings.sized_for, int) and gpus:
        net = ", ".join(f"{key} {value}" for key, value in job.config["net"].items() if key in ("name", "width"))
        shape, batch = "x".join(map(str, job.data.spec.shape)), job.data.main_stream.batch_size
        log.info(
            f"Sized for {counted(gpus, 'GPU')}: net {net}, inputs of {shape}, batches of {batch:,}. "
            "trainer.sized_for=0 gives the sizes for a CPU."
        )
