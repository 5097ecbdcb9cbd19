"""A run of `recipe=lightning`: train the user's own LightningModule, test its best checkpoint, and report."""

import contextlib
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from ladle import code_files
from ladle.checkpoints import latest, read_checkpoint
from ladle.config import changes
from ladle.config.overrides import Config
from ladle.config.own_module import monitor_of
from ladle.config.request import Request
from ladle.console import log, nearby
from ladle.distributed import world
from ladle.errors import LadleError
from ladle.files import Json, optional_write, write_json, writing
from ladle.loggers import Loggers
from ladle.runs.folder import Run, is_finished, locked, make_folder, require_vacant, write_config
from ladle.runs.harness import asked_folder, carry_out, config_for_rerun
from ladle.runs.origin import record_origin, with_origin
from ladle.runs.ranks import RunFiles
from ladle.runs.results.own_module import closing_words, write_report

CHECKPOINT = "model.ckpt"


class OwnJob:
    """The user's module and data. Building it checks every setting, and writes nothing."""

    has_user_code = True

    def __init__(self, config: Config, recorded: Path | None = None) -> None:
        from ladle.learners.lightning.own_module import OwnModule

        self.config = code_files.kept_in(recorded, config) if recorded and (recorded / "run.json").exists() else config
        Loggers.of(config["logger"], Path())
        self.own = OwnModule(self.config, *monitor_of(config["task"]))

    @property
    def folder(self) -> Path:
        return Path(self.config["run"]["dir"])

    @cached_property
    def loggers(self) -> Loggers:
        return Loggers.of(self.config["logger"] if world.is_rank_zero() else {}, self.folder)

    def open_loggers(self) -> None:
        monitors = {self.own.monitor: self.own.sign} if self.own.monitor else {}
        self.loggers.send(lambda logger: logger.open(with_origin(self.config, self.folder), monitors))

    def close_loggers(self, error: BaseException | None) -> None:
        self.loggers.send(lambda logger: logger.close(error))

    def train(self) -> None:
        """Do this process's part of the training."""
        self.open_loggers()
        self.own.train(self.folder, self.loggers)

    def write_records(self, overrides: Sequence[str] = ()) -> None:
        write_config(self.folder, self.config)
        if not (self.folder / "run.json").exists():
            configs = {"requested": self.config, "started": self.config, "candidates": []}
            write_json(self.folder / "run.json", record_origin(self.folder, self.config, overrides) | configs)


def start(request: Request, trust_code: bool) -> Run:
    def prepare(stack: contextlib.ExitStack) -> OwnJob | Path:
        (asked, goes_on), config = asked_folder(request.config), changes.with_absolute_paths(request.config)
        if asked and goes_on:
            return _reopen(config_for_rerun(asked, config, trust_code), False, stack)
        job = OwnJob(config)
        stack.enter_context(locked(folder := make_folder(asked, config["recipe"])))
        require_vacant(folder)
        config["run"]["dir"] = str(folder)
        job.write_records(request.words)
        return job

    return carry_out(request.config, prepare, _stages)


def resume(config: Config, changed: bool) -> Run:
    return carry_out(config, partial(_reopen, config, changed), _stages)


def _on_another_rank(config: Config, files: RunFiles) -> Callable[[], None]:
    config = files.here(config, stack := contextlib.ExitStack())
    job = OwnJob(config, Path(config["run"]["dir"]))

    def train() -> None:
        with stack:
            job.train()

    return train


def _reopen(config: Config, changed: bool, stack: contextlib.ExitStack) -> OwnJob | Path:
    if is_finished(folder := Path(config["run"]["dir"])) and not changed:
        return folder
    stack.enter_context(locked(folder))
    job = OwnJob(config, folder)
    checkpoint, step = latest(folder, trusted=True)
    if checkpoint is None and is_finished(folder):
        raise LadleError(f"{folder} has lost its checkpoints, so there is none to go on from. Start a new run.")
    log.info(f"Resuming at step {step:,}.")
    (folder / "results.json").unlink(missing_ok=True)
    job.write_records()
    return job


def _stages(job: OwnJob) -> None:
    devices = job.own.devices
    where = (f"{devices.ranks} x " if devices.ranks > 1 else "") + devices.device_type
    log.info(f"Training {type(job.own.module).__name__} on {where}, in {nearby(job.folder)}")
    files = RunFiles.of(job.folder, [job.folder] if devices.ranks > 1 else [], trusted=True)
    world.together(job.train, partial(_on_another_rank, job.config, files), devices.device_type)
    _test_and_save(job)


def _test_and_save(job: OwnJob) -> None:
    kept, results = _kept_checkpoint(job)
    with kept.open("rb") as source, writing(model := job.folder / CHECKPOINT) as file:
        shutil.copyfileobj(source, file)
    job.open_loggers()
    results["test"] = job.own.test(model, job.loggers, results["steps"])
    with optional_write():
        write_report(job.folder, results)
    job.loggers.send(lambda logger: logger.model(model, results["selected_step"]))
    write_json(job.folder / "results.json", results)  # Last, because it marks the run as finished.
    print(closing_words(results, nearby(job.folder)), flush=True)


def _kept_checkpoint(job: OwnJob) -> tuple[Path, Json]:
    """Return the best checkpoint, or else the last, with the results that need no test."""
    from ladle.callbacks.logged_score import validation_loss

    last, steps = latest(job.folder, trusted=True)
    if last is None:
        raise LadleError("The module took no training step. Does its train_dataloader give any batch?")
    states = read_checkpoint(last, trusted=True)["callbacks"]
    standing = states["LoggedScore"]
    monitor = (job.own.monitor or validation_loss(list(standing["best"]))) if standing["best"] else ""
    return last.with_name("best.ckpt") if monitor else last, {
        "steps": steps,
        "train_seconds": round(states["CheckpointsAsScored"]["seconds"], 2),
        "monitor": monitor,
        "logged_as": monitor,
        "higher_is_better": job.own.sign > 0,
        "selected_step": standing["best_step"] if monitor else steps,
        "val": standing["best"] or standing["latest"],
        "inexact_resumes": states["Replay"]["inexact_at"],
    }
