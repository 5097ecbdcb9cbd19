"""Several jobs from one command, one after another."""

import contextlib
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ladle.callbacks.divergence import Diverged
from ladle.config.compose import compose
from ladle.config.overrides import Config, Override
from ladle.console import log, muted, nearby, table
from ladle.errors import LadleError
from ladle.settings import build
from ladle.training.comparing import Entry, ranked
from ladle.training.distributed import world
from ladle.training.run.folder import make_folder
from ladle.training.run.lifecycle import start
from ladle.training.settings import TrainerSettings


@dataclass(frozen=True)
class Outcome:
    folder: Path
    label: str  # The overrides that set this job apart.
    failed: bool = False


def sweep(jobs: list[list[Override]], trust_code: bool = False) -> int:
    """Train each job in a numbered folder, and print their ranking. Returns how many failed."""
    config = _any_config(jobs)
    world.join(build(TrainerSettings, "trainer", config["trainer"]))
    asked = Path(config["run"]["dir"]).expanduser().absolute() if config["run"]["dir"] else None
    if asked is None and config["run"]["resume"] == "auto":
        raise LadleError("run.resume=auto needs a run.dir, to know which sweep to continue.")
    root = asked or world.on_rank_zero(lambda: make_folder(None, config["recipe"]))

    outcomes = []
    with muted(not world.is_rank_zero()):
        for number, job in enumerate(jobs):
            label = " ".join(str(override) for override in job if any(override not in other for other in jobs))
            log.info(f"\nJob {number + 1} of {len(jobs)}: {label}")
            outcomes.append(_attempt(job, root / str(number), label, trust_code))
    if world.is_rank_zero():
        print("\n" + table(list(_ranking(outcomes))))
    return sum(outcome.failed for outcome in outcomes)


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
        for config in (request.config, *(candidate.config for candidate in request.candidates)):
            if wandb := config["logger"].get("wandb"):
                wandb["group"] = wandb["group"] or "/".join(folder.parts[-3:-1])
        start(request, trust_code)
    except Exception as error:
        agreed = isinstance(error, LadleError) and (error.exit_code == 2 or isinstance(error, Diverged))
        if world.size() > 1 and not agreed:
            raise  # The other ranks of a torchrun or srun are still inside this job.
        log.error(f"Error: {error}" if isinstance(error, LadleError) else traceback.format_exc())
        return Outcome(folder, label, failed=True)
    return Outcome(folder, label)


def _ranking(outcomes: list[Outcome]) -> Iterator[list[str]]:
    """Test scores are left out, so that nobody chooses by them."""
    labels = {outcome.folder: outcome.label for outcome in outcomes if not outcome.failed}
    monitor, entries = ranked([*map(Entry.read, labels)]) if labels else ("", [])
    yield ["Job", monitor and f"val/{monitor}", "Run"]
    for entry in entries:
        score = entry.results["val"].get(monitor)
        yield [labels[entry.folder], "" if score is None else f"{score:.4g}", nearby(entry.folder)]
    yield from ([outcome.label, "failed", nearby(outcome.folder)] for outcome in outcomes if outcome.failed)
