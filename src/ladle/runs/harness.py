"""Carry out any kind of run with its ranks at hand and its folder locked, and say how to go on if it stops."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from ladle import user_code
from ladle.config import changes
from ladle.config.overrides import Config
from ladle.console import command, log, nearby
from ladle.distributed import signals
from ladle.errors import LadleError, RunFailed, Stopped, WorseThanConstant
from ladle.loggers.wandb import agents_run
from ladle.runs.folder import Run, holds_run, read_config, require_trust, require_vacant
from ladle.runs.origin import require_same_code
from ladle.runs.ranks import ranks_for
from ladle.settings import check


class Work(Protocol):
    """What a job of any kind has."""

    @property
    def folder(self) -> Path: ...

    @property
    def has_user_code(self) -> bool: ...

    def close_loggers(self, error: BaseException | None) -> None: ...


W = TypeVar("W", bound=Work)


def asked_folder(config: Config) -> tuple[Path | None, bool]:
    """Return the folder that a config names, if any, and whether the run that it holds is to be continued."""
    place, resumes = config["run"]["dir"], config["run"]["resume"]
    if place is None and (run := agents_run()):  # If it is pre-empted and queued again, it goes on in this folder.
        place, resumes = str(Path("runs", config["recipe"], run)), "auto"
    asked = Path(place).expanduser().absolute() if check("run.dir", place, str | None) else None
    if check("run.resume", resumes, Literal["never", "auto"]) == "auto" and asked is None:
        raise LadleError("run.resume=auto needs a run.dir, to know which run to continue.")
    goes_on = asked is not None and resumes == "auto" and holds_run(asked)
    if asked is not None and not goes_on:
        require_vacant(asked)
    return asked, goes_on


def config_for_rerun(folder: Path, requested: Config, trust_code: bool) -> Config:
    """Return the config with which a repeated command goes on. It may run only the code that the command names."""
    config = changes.config_for_rerun(folder, read_config(folder), requested)
    require_trust(folder, config, trust_code or set(user_code.targets(requested)))
    if not trust_code:
        require_same_code(folder, requested)
    return config


def carry_out(config: Config, prepare: Callable[[contextlib.ExitStack], W | Path], stages: Callable[[W], None]) -> Run:
    """Prepare a job, and take it through its stages.

    `prepare` checks everything, locks the folder while the stack lives, and only then writes. It returns the job,
    or only the folder of a run that has already finished.
    """
    with contextlib.ExitStack() as stack, signals.handled(), ranks_for(config):
        if isinstance(job := prepare(stack), Path):
            log.info(f"The run in {nearby(job)} has already finished.")
            return Run.finished(job)
        flags = ["--trust-code"] if job.has_user_code else []
        advice = f"To continue: {command('resume', nearby(job.folder), *flags)}"
        stack.push(lambda _, error, __: job.close_loggers(error))
        try:
            stages(job)
        except Stopped as stop:
            raise Stopped(stop.number, advice) from None
        except WorseThanConstant:
            raise
        except RunFailed as error:
            raise type(error)(f"{error}\n{advice}") from error
    return Run.finished(job.folder)
