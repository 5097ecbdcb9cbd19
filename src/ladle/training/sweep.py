"""Several jobs from one command, one after another."""

import contextlib
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ladle.callbacks.divergence import Diverged
from ladle.console import log, muted, nearby
from ladle.core.module import TaskModule
from ladle.errors import LadleError
from ladle.report.summary import table
from ladle.settings import build
from ladle.tasks import class_in
from ladle.training import world
from ladle.training.compose import compose
from ladle.training.folder import Run, make_folder, read_config
from ladle.training.lifecycle import start
from ladle.training.overrides import Config, Override
from ladle.training.sections import TrainerSettings


@dataclass(frozen=True)
class Outcome:
    folder: Path
    label: str  # The overrides that set this job apart.
    error: str = ""


def sweep(jobs: list[list[Override]], trust_code: bool = False) -> int:
    """Train each job in a numbered folder, and print their ranking. Returns how many failed."""
    config = _any_config(jobs)
    world.join(build(TrainerSettings, "trainer", config["trainer"]))
    asked = Path(config["run"]["dir"]).expanduser().absolute() if config["run"]["dir"] else None
    if asked is None and config["run"]["resume"] == "auto":
        raise LadleError("run.resume=auto needs a run.dir, to know which sweep to continue.")
    root = asked or world.lead(lambda: make_folder(None, config["recipe"]))

    outcomes = []
    with muted(not world.is_leader()):
        for number, job in enumerate(jobs):
            label = " ".join(str(override) for override in job if any(override not in other for other in jobs))
            log.info(f"\nJob {number + 1} of {len(jobs)}: {label}")
            outcomes.append(_attempt(job, root / str(number), label, trust_code))
    if world.is_leader():
        print("\n" + table(list(_ranking(outcomes))))
    return sum(bool(outcome.error) for outcome in outcomes)


def _any_config(jobs: list[list[Override]]) -> Config:
    """If no job composes, as with a mistyped key, the sweep ends before it begins."""
    with muted():
        for job in jobs[:-1]:
            with contextlib.suppress(LadleError):
                return compose(job).config
        return compose(jobs[-1]).config


def _attempt(job: list[Override], folder: Path, label: str, trust_code: bool) -> Outcome:
    try:
        request = compose([*job, Override("run.dir", str(folder))])
        if wandb := request.config["logger"].get("wandb"):
            wandb["group"] = wandb["group"] or "/".join(folder.parts[-3:-1])
        start(request, trust_code)
    except Exception as error:
        agreed = isinstance(error, LadleError) and (error.exit_code == 2 or isinstance(error, Diverged))
        if world.size() > 1 and not agreed:
            raise  # The other ranks of a torchrun or srun are still inside this job.
        log.error(f"Error: {error}" if isinstance(error, LadleError) else traceback.format_exc())
        return Outcome(folder, label, "failed")
    return Outcome(folder, label)


def _ranking(outcomes: list[Outcome]) -> Iterator[list[str]]:
    """By the first job's monitor. Test scores are left out, so that nobody chooses by them."""
    runs = {outcome: Run(outcome.folder).results for outcome in outcomes if not outcome.error}
    monitor, sign = "", 1
    if runs:
        first = next(iter(runs))
        monitor = runs[first]["monitor"]
        configs = [read_config(outcome.folder) for outcome in runs]
        monitors = class_in(configs[0]["task"], "module", TaskModule).monitors
        losses = [(config["task"], config.get("loss")) for config in configs]
        if monitor == "loss" and any(loss != losses[0] for loss in losses):
            monitor = next(iter(monitors))  # Losses of different kinds cannot be compared.
        sign = monitors.get(monitor, 1 if runs[first]["higher_is_better"] else -1)
    scores = {outcome: results["val"][monitor] for outcome, results in runs.items() if monitor in results["val"]}
    yield ["Job", f"val/{monitor}" if monitor else "", "Run"]
    for outcome in sorted(outcomes, key=lambda job: (job not in scores, -sign * scores.get(job, 0))):
        yield [outcome.label, f"{scores[outcome]:.4g}" if outcome in scores else outcome.error, nearby(outcome.folder)]
