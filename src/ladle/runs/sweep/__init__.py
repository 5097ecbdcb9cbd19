"""Several jobs from one command. Hydra's sweeper picks them and its launcher runs them; this ranks them."""

import contextlib
import os
import shutil
import statistics
import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig

from ladle.config.effects import is_among, skips_selection
from ladle.config.hydra_api import PRIMARY, words_of
from ladle.config.overrides import Config, Override, apply
from ladle.config.own_module import is_own_module, monitor_of
from ladle.config.request import Request
from ladle.console import log, muted, nearby, table
from ladle.distributed import sharing, signals
from ladle.errors import LadleError, RunFailed, Stopped, first_line
from ladle.files import is_url, read_json, write_json
from ladle.report.summary import logged_name
from ladle.runs.budget import Budget
from ladle.runs.folder import make_folder
from ladle.runs.hydra_app import UNSET, App, job_overrides
from ladle.runs.ranks import on_rank_zero, ranks_for
from ladle.runs.results.comparing import Entry, ranked
from ladle.runs.selection import candidates_for, select
from ladle.runs.sweep.workers import stopping_with_sweep, stopping_workers
from ladle.storage.mirror import mirrored
from ladle.tasks import find_task
from ladle.tracebacks import users_traceback

OWN_PICK = (
    "data.split*",
    "data.*_fraction",
    "data.group",
    "data.time",
    "recipe",
    "candidate",
    "data",
    "data.path",
    "data.name",
    "data.input",
    "data.label",
    "data.encoder",
)
MOST_REQUEUES = 100
OUTCOMES = ".outcomes"  # Jobs may run in other processes, so each leaves a note in this folder.


@dataclass(frozen=True)
class Outcome:
    folder: str
    words: list[str]  # The overrides that set this job apart.
    failed: bool


def sweep(app: App) -> int:
    """Train each job in a numbered folder, and print their ranking. Returns the exit code."""
    request, launcher = _any_job(app), app.config.hydra.launcher
    if _runs_here(app):
        return on_rank_zero(request.config, lambda: _sweep(app, request))
    if launcher._target_.endswith("LocalLauncher") and launcher.tasks_per_node > 1:
        raise LadleError("submitit_local takes one task for a job, which starts trainer.devices ranks by itself.")
    return _sweep(app, request)


def _sweep(app: App, request: Request) -> int:
    config, launcher = request.config, app.config.hydra.launcher
    asked = config["run"]["dir"] or (None if app.config.hydra.sweep.dir == UNSET else app.config.hydra.sweep.dir)
    if asked is None and config["run"]["resume"] == "auto":
        raise LadleError("run.resume=auto needs a run.dir, to know which sweep to continue.")
    if is_url(asked) and "submitit" in launcher._target_:
        raise LadleError("submitit needs a run.dir that its jobs share, and not a URL.")
    with mirrored(asked) if is_url(asked) else nullcontext(asked and Path(asked).expanduser().absolute()) as folder:
        return _sweep_in(_new_root(folder or None, config), app, request)


def _sweep_in(root: Path, app: App, request: Request) -> int:
    launcher = app.config.hydra.launcher
    app = _with_one_pick(app, request).in_folder(str(root))
    _configure_sweeper(app.config.hydra, request, app.trust_code)
    if "submitit" in launcher._target_:
        _configure_requeueing(app.config.hydra)
        log.info(f"Each job's output goes to {nearby(root)}/.submitit")

    try:
        has_workers = "Joblib" in launcher._target_
        with stopping_workers(root / OUTCOMES) if has_workers else nullcontext():
            _multirun(app, root)
        outcomes = _outcomes(root)
    except HydraException as error:
        cure = ". An interval needs hydra/sweeper=optuna." if "INTERVAL" in str(error) else ""
        raise LadleError(first_line(error) + cure) from error
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        raise RunFailed(f"A job did not finish: {first_line(error)} See {nearby(root)}/.submitit") from error
    finally:
        (root / "multirun.yaml").unlink(missing_ok=True)  # It is no job's config.
    _conclude(root, outcomes)
    return int(any(outcome.failed for outcome in outcomes))


def _runs_here(app: App) -> bool:
    return "BasicLauncher" in app.config.hydra.launcher._target_


def _multirun(app: App, root: Path) -> None:
    try:
        app.hydra.multirun(PRIMARY, SweepJob(app, root, os.getpid()), app.swept, with_log_configuration=False)
    except ValueError:  # Optuna raises this if it has no best trial to report.
        if {outcome.failed for outcome in _outcomes(root)} != {True}:
            raise
    except RuntimeError as error:  # And this if the last trial of a grid fails.
        if "Study.stop" not in str(error):
            raise


def _any_job(app: App) -> Request:
    """Return a job that composes. If none does, as with a mistyped key, the sweep ends before it begins."""
    errors = []
    for job in app.samples():
        try:
            # Hydra's own interpolations have values only inside a job.
            request = Request.of([one for one in job if "${hydra:" not in repr(one.value)])
            _ = request.config
        except LadleError as error:
            errors.append(error)
        else:
            return request
    raise errors[-1]


def _with_one_pick(app: App, request: Request) -> App:
    """Select once, so that all jobs compare the same net. Jobs on other data, and folds, select for themselves."""
    swept = {one.key for job in app.samples() for one in job[len(app.fixed) :]}
    if not request.candidates or request.config["data"].get("folds") or any(is_among(key, OWN_PICK) for key in swept):
        return app
    if "net" in request.choices or any(map(skips_selection, request.typed)):
        return app
    try:
        budget, (candidates, index) = Budget.of(request.config, time.monotonic()), candidates_for(request, None)
        with ranks_for(request.config) if len(candidates) > 1 and _runs_here(app) else nullcontext():
            choice = select(candidates, index, app.trust_code, budget).choice if len(candidates) > 1 else None
    except LadleError:  # Each job will report it, or does not have it.
        return app
    if not choice or choice["set_aside"]:  # Only a job that selects by itself keeps those items out of its test.
        return app
    return replace(app, fixed=[*app.fixed, Override("candidate", choice["leader"])])


def _new_root(asked: Path | None, config: Config) -> Path:
    root = make_folder(asked, config["recipe"])
    shutil.rmtree(root / OUTCOMES, ignore_errors=True)
    return root


def _configure_requeueing(hydra: DictConfig) -> None:
    """Have submitit requeue a job that reaches its time limit, unless the user has said how often."""
    is_typed = any("hydra.launcher.max_num_timeout" in word for word in words_of(hydra, "hydra"))
    if hydra.launcher.get("max_num_timeout") == 0 and not is_typed:
        hydra.launcher.max_num_timeout = MOST_REQUEUES


def _configure_sweeper(hydra: DictConfig, request: Request, trust_code: bool) -> None:
    """Tell an optimising sweeper which way is better, and to go on after a failure, unless the user has."""
    typed = {word.lstrip("+").partition("=")[0] for word in words_of(hydra, "hydra")}
    is_default = hydra.sweeper.get("direction") is not None and "minimize" in str(hydra.sweeper.direction)
    if is_default and "hydra.sweeper.direction" not in typed and _sign(request, trust_code) > 0:
        hydra.sweeper.direction = "maximize"
    if hydra.sweeper.get("max_failure_rate") == 0 and "hydra.sweeper.max_failure_rate" not in typed:
        hydra.sweeper.max_failure_rate = 1.0


def _sign(request: Request, trust_code: bool) -> int:
    """Return the sign of the monitored score. The data is opened only where it decides which scores there are."""
    if is_own_module(config := request.config):
        return monitor_of(config["task"])[1]
    signs, monitor = find_task(config["task"]).monitors, config["task"].get("monitor", "auto")
    if not config["data"]["target"] and monitor in ("auto", *signs):
        return signs.get(monitor, next(iter(signs.values())))
    with muted():
        candidates, index = candidates_for(request, None)
        on_cpu = [
            replace(one, config=apply(one.config, [Override("trainer.accelerator", "cpu")], resolve=False))
            for one in candidates
        ]
        learner = select([replace(one, is_spare=True, is_baseline=False) for one in on_cpu], index, trust_code).learner
    return learner.monitors[learner.monitor]


@dataclass(frozen=True)
class SweepJob:
    """What the launcher calls, in whichever process. A job that fails has no score, and stops nothing."""

    app: App
    root: Path
    sweeper: int  # The id of the sweep's own process.

    def __call__(self, _: DictConfig) -> float | None:
        hydra = cast(DictConfig, HydraConfig.get())
        own, folder = job_overrides(words_of(hydra, "task")), Path(hydra.runtime.output_dir)
        label, score, failed = [str(one) for one in own], None, False
        log.info(f"\nJob {hydra.job.num + 1}: {' '.join(label)}")
        own.append(Override("run.dir", str(folder)))
        can_be_requeued = "submitit" in hydra.launcher._target_
        if can_be_requeued:
            own.append(Override("run.resume", "auto"))
        is_worker = "Joblib" in hydra.launcher._target_ and os.getpid() != self.sweeper
        try:
            with (
                signals.passed_on_to_submitit() if can_be_requeued else nullcontext(),
                stopping_with_sweep(self.root / OUTCOMES) if is_worker else nullcontext(),
            ):
                score = self.app.train(own, wandb_group="/".join(self.root.parts[-2:]))
        except Stopped as stop:
            if not is_worker:
                raise
            log.info(str(stop))  # If it were raised, joblib would kill the jobs that are still saving.
            failed = True
        except Exception as error:
            if sharing.team and sharing.team.is_broken:
                raise  # Not all ranks of a torchrun or srun could take part in the next job.
            log.error(
                f"Error: {error}" if isinstance(error, LadleError) else users_traceback(error) or traceback.format_exc()
            )
            failed = True
        write_json(self.root / OUTCOMES / f"{hydra.job.num:06}.json", vars(Outcome(str(folder), label, failed)))
        return score


def _outcomes(root: Path) -> list[Outcome]:
    notes = map(read_json, sorted((root / OUTCOMES).glob("*.json")))
    return [Outcome(note["folder"], note["words"], note["failed"]) for note in notes]


def _conclude(root: Path, outcomes: list[Outcome]) -> None:
    print("\n" + "\n\n".join(table(rows) for rows in _tables(outcomes)))
    shutil.rmtree(root / OUTCOMES, ignore_errors=True)
    for outcome in outcomes:
        if outcome.failed:
            with contextlib.suppress(OSError):  # If Hydra's folder for it has stayed empty.
                Path(outcome.folder).rmdir()


def _tables(outcomes: list[Outcome]) -> Iterator[list[list[str]]]:
    """Test scores are left out, so that nobody chooses by them. The ranking of the jobs comes last."""
    words = {Path(outcome.folder): outcome.words for outcome in outcomes if not outcome.failed}
    monitor, entries = ranked([*map(Entry.read, words)]) if words else ("", [])
    name = logged_name(entries[0].results, monitor) if entries else ""
    rows, by_setting = [["Job", name, "Run"]], dict[str, list[float]]()
    for entry in entries:
        own, score = words[entry.folder], entry.results["val"].get(monitor)
        rows.append([" ".join(own), "" if score is None else f"{score:.4g}", nearby(entry.folder)])
        if score is not None and any(word.startswith("seed=") for word in own):
            by_setting.setdefault(" ".join(word for word in own if not word.startswith("seed=")), []).append(score)
    if repeated := {setting: scores for setting, scores in by_setting.items() if len(scores) > 1}:
        means = [
            [setting or "all", f"{statistics.mean(scores):.4g} ± {statistics.stdev(scores):.2g}", str(len(scores))]
            for setting, scores in repeated.items()
        ]
        yield [["Over seeds", f"{name}, mean ± std", "Runs"], *means]
    yield rows + [[" ".join(one.words), "failed", nearby(Path(one.folder))] for one in outcomes if one.failed]
