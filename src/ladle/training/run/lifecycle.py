"""A run from start to finish, and from wherever it stopped."""

import contextlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ladle import user_code
from ladle.config import changes
from ladle.config.compose import Request
from ladle.config.overrides import Config, Override
from ladle.console import command, log, muted, nearby
from ladle.data.splits.record import FINAL
from ladle.errors import LadleError, RunFailed, Stopped, counted
from ladle.files import read_json
from ladle.inference.folder import is_readable
from ladle.settings import build
from ladle.training.checkpoints.files import latest, read_checkpoint
from ladle.training.distributed import signals, world
from ladle.training.distributed.launch import launch
from ladle.training.run.choice import choose
from ladle.training.run.final import record_final_job, recorded_final_job
from ladle.training.run.fit import check_trainer, explaining_out_of_memory, fit
from ladle.training.run.folder import (
    Run,
    holds_run,
    is_finished,
    locked,
    make_folder,
    read_config,
    require_trust,
    require_vacant,
)
from ladle.training.run.folds import check_folds, fold_folders, fold_job, is_scored, score_fold
from ladle.training.run.range_test import with_rate_found
from ladle.training.run.results.finish import finish
from ladle.training.run.results.kept import WorseThanConstant, trained, winner
from ladle.training.run.setup.job import Job, is_in_memory
from ladle.training.settings import RunSettings, TrainerSettings


@dataclass(frozen=True)
class Prepared:
    """What rank 0 has prepared, and broadcasts to the other ranks."""

    folder: Path
    checkpoint: Path | None = None
    finished: bool = False


# It checks everything, takes the folder's lock for as long as the stack lives, and only then writes.
Prepare = Callable[[contextlib.ExitStack], tuple[Prepared, Job | None]]


def start(request: Request, trust_code: bool = False) -> Run:
    """`trust_code` is for saved files. The code that the request itself names is the user's own choice."""
    config, source = changes.with_absolute_paths(request.config), request.source
    candidates = [replace(one, config=changes.with_absolute_paths(one.config)) for one in request.candidates]
    settings = build(RunSettings, "run", config["run"])
    asked = Path(settings.dir) if settings.dir else None
    if settings.resume == "auto" and asked is None:
        raise LadleError("run.resume=auto needs a run.dir, to know which run to continue.")

    def prepare(stack: contextlib.ExitStack) -> tuple[Prepared, Job | None]:
        if asked is not None and settings.resume == "auto" and holds_run(asked):
            saved = read_config(asked)
            picked = next((one.config for one in candidates if changes.is_same_choice(one.config, saved)), config)
            saved, asked_for = changes.config_for_rerun(asked, saved, picked), set(user_code.targets(config))
            require_trust(asked, saved, trust_code or asked_for)
            return _reopen(stack, saved, request.in_memory, trust_code, changed=False)
        if asked is not None:
            require_vacant(asked)
        job = choose(candidates, source, trust_code) if candidates else Job.build(config, source, None, trust_code)
        requested, job = job.config, job.stretched()
        _say_sizes(job)
        _check_ranks(job)
        check_folds(job)
        job = with_rate_found(job)
        folder = make_folder(asked, config["recipe"])
        stack.enter_context(locked(folder))
        require_vacant(folder)
        job = job.in_folder(folder)
        job.write_records(requested, request.overrides, candidates)
        return Prepared(folder), job

    return _train_and_finish(config, request.in_memory if settings.resume == "auto" else source, prepare)


def resume(folder: Path, overrides: list[Override], trust_code: bool = False) -> Run:
    saved = read_config(folder.expanduser().absolute())
    config = changes.overridden(saved, overrides)
    require_trust(folder.expanduser(), config, trust_code)
    changed = bool(changes.training_changes(saved, config))
    if changed and config["data"].get("folds") is not None:
        raise LadleError("A resume cannot change how a run with folds trains: they would no longer score it.")
    return _train_and_finish(
        config, None, lambda stack: _reopen(stack, config, None, trust_code, changed, explicit=True)
    )


def _reopen(
    stack: contextlib.ExitStack, config: Config, source: object, trust_code: bool, changed: bool, explicit: bool = False
) -> tuple[Prepared, Job | None]:
    folder = Path(config["run"]["dir"])
    rebuilds = is_finished(folder) and not changed and not is_readable(folder / "model")
    done = is_finished(folder) and not changed and not rebuilds
    if done and explicit:
        return Prepared(folder, finished=True), None
    if not done:
        stack.enter_context(locked(folder))
    if (folder / "run.json").exists():
        changes.refuse_fixed(read_json(folder / "run.json")["requested"], config)
    job = Job.build(config, source, folder, trust_code)
    if done:
        return Prepared(folder, finished=True), None
    _check_ranks(job)

    checkpoint, step = latest(folder)
    if rebuilds:
        if checkpoint is None and job.total_steps:
            raise LadleError(f"{folder} has lost both its model and its checkpoints. Start a new run.")
        log.warning("The run's model is missing or damaged, so it is rebuilt from the checkpoint.")
        (folder / "results.json").unlink()
    if checkpoint is None and job.total_steps and (folder / "model").exists():
        raise LadleError(f"{folder} has a model but no checkpoint to go on from. Start a new run.")
    if not job.total_steps and is_finished(folder):
        raise LadleError("This run's data is too small to train on, so it has no training to change.")
    if step > job.total_steps or (step == job.total_steps and is_finished(folder)):
        raise LadleError(
            f"The run is at step {step:,}, and would end at step {job.total_steps:,}. "
            "Raise trainer.max_epochs or trainer.max_steps."
        )
    if checkpoint and (before := read_checkpoint(checkpoint)["world_size"]) != _ranks(job):
        log.warning(
            f"Trained by {counted(before, 'process', 'processes')} so far, and by {_ranks(job)} from here: "
            "the result will differ a little from an unbroken run's."
        )
    log.info(f"Resuming at step {step:,} of {job.total_steps:,}.")
    (folder / "results.json").unlink(missing_ok=True)
    if changed:  # The final fit has to repeat the training as it now is.
        shutil.rmtree(folder / FINAL, ignore_errors=True)
    job.write_records(requested=config)
    return Prepared(folder, checkpoint), job


def _say_sizes(job: Job) -> None:
    if isinstance(gpus := job.trainer.sized_for, int) and gpus:
        net = ", ".join(f"{key} {value}" for key, value in job.config["net"].items() if key in ("name", "width"))
        shape, batch = "x".join(map(str, job.data.spec.shape)), job.module.main_stream.batch_size
        log.info(
            f"Sized for {counted(gpus, 'GPU')}: net {net}, inputs of {shape}, batches of {batch:,}. "
            "trainer.sized_for=0 gives the sizes for a CPU."
        )


def _ranks(job: Job) -> int:
    return world.size() if world.size() > 1 else job.trainer.processes


def _check_ranks(job: Job) -> None:
    named = [job.config, *(model.card.to_json() for model in job.parents.models.values())]
    registered = [name for name in user_code.targets(named) if user_code.is_registered(name)]
    if os.name == "nt" and _ranks(job) > world.size():
        raise LadleError("On Windows, Ladle cannot pass signals on to ranks of its own. Start them with torchrun.")
    if _ranks(job) > world.size() and registered:
        raise LadleError(
            f"Other processes cannot import {registered[0]}. Put it in a file, and give its name as _target_."
        )
    check_trainer(job)
    if job.total_steps:
        job.module.check_batches(job.module.main_stream, _ranks(job))
    elif job.config["members"]:
        raise LadleError("The data is too small to train on, so a plan's members cannot be compared.")


def _train_and_finish(config: Config, source: object, prepare: Prepare) -> Run:
    world.join(TrainerSettings.read(config["trainer"]))
    job: Job | None = None

    def prepare_job() -> Prepared:
        nonlocal job
        prepared, job = prepare(stack)
        return prepared

    with contextlib.ExitStack() as stack, signals.handled(), muted(not world.is_rank_zero()):
        prepared = world.on_rank_zero(prepare_job)
        if prepared.finished:
            log.info(f"The run in {nearby(prepared.folder)} has already finished.")
            return Run(prepared.folder, True)
        job = job or Job.build(read_config(prepared.folder), source, prepared.folder, trust_code=True)
        has_code = any(user_code.targets(job.config)) or any(m.has_user_code for m in job.parents.models.values())
        advice = f"To continue: {command('resume', nearby(prepared.folder), *(['--trust-code'] if has_code else []))}"
        stack.callback(lambda: job.close_loggers(is_finished(prepared.folder)))
        try:
            with explaining_out_of_memory():
                _train_folds(job)
                if job.total_steps:
                    _train(job, prepared.checkpoint)
                if job.data.holds_out_latest:
                    _train_final(job)
                world.on_rank_zero(lambda: finish(job))
        except Stopped as stop:
            raise Stopped(stop.number, advice) from None
        except WorseThanConstant:
            raise
        except RunFailed as error:
            raise type(error)(f"{error}\n{advice}") from error
    return Run(prepared.folder, True)


def _train_folds(job: Job) -> None:
    for number, folder in enumerate(folders := fold_folders(job), 1):
        if not world.on_rank_zero(partial(is_scored, folder)):
            log.info(f"Fold {number} of {len(folders)}.")
            _train_fold(job, folder)
    if folders:
        log.info("The final fit, on all folds.")


def _train_fold(job: Job, folder: Path) -> None:
    fold: Job | None = None

    def record() -> None:
        nonlocal fold
        fold = fold_job(job, folder)

    world.on_rank_zero(record)  # The other ranks build theirs from its records.
    fold = fold or Job.build(read_config(folder), job.data.dataset.index, folder, trust_code=True)
    _train(fold, latest(folder)[0])
    world.on_rank_zero(lambda: score_fold(fold, trained(fold).model))


def _train_final(job: Job) -> None:
    log.info("The final fit, on the latest rows too.")
    world.on_rank_zero(lambda: record_final_job(job, *winner(job)))
    final = recorded_final_job(job)
    _train(final, latest(final.folder)[0])


def _train(job: Job, checkpoint: Path | None) -> None:
    config, weights = job.config, sum(weight.numel() for weight in job.module.parameters() if weight.requires_grad)
    ranks = f"{_ranks(job)} x " if _ranks(job) > 1 else ""
    net = config["net"].get(user_code.TARGET, config["net"]["name"])
    what = ", ".join(config["members"]) or f"{net} with {config['optim']['name']}"
    doing = f"Training {what} ({weights:,} weights)" if job.module.optimizes else f"Fitting on the features of {net}"
    log.info(
        f"{doing} for {counted(job.total_steps, 'step')} on {ranks}{job.trainer.device_type}, in {nearby(job.folder)}"
    )
    if _ranks(job) > world.size():
        with job.off_the_gpu():
            launch(job.folder, job.data.dataset.index if is_in_memory(config) else None, checkpoint, _ranks(job))
    else:
        fit(job, checkpoint)
