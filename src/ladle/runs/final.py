"""Fit a model of time-ordered data once more, with the held-out latest rows, as a run inside the run."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from ladle.config.overrides import Config
from ladle.console import log, muted
from ladle.data import SKIPPED, Index, LabelTarget, Spec
from ladle.data.splits.record import FINAL
from ladle.inference import Model
from ladle.runs.fitting import Fitted, fit
from ladle.runs.folder import read_config
from ladle.runs.folds import for_inner_run
from ladle.runs.job import Job
from ladle.runs.plans import member_configs
from ladle.settings import defaults


def fit_on_all_rows(job: Job, fitted: list[Fitted]) -> tuple[Job, Fitted]:
    """Repeat the best fit with the latest rows included, and return the new job and fit."""
    log.info("The final fit, on the latest rows too.")
    folder = job.folder / FINAL
    if not (folder / "run.json").exists():
        _record(job, fitted[0], folder)
    with muted():
        final = Job.build(for_inner_run(read_config(folder), job, folder), _index(job), folder, trust_code=True)
    return final, fit(final)[0]


def _record(job: Job, best: Fitted, folder: Path) -> None:
    """Write the final fit's records. If the best model came from an earlier step, shorten the fit in proportion."""
    shutil.rmtree(folder, ignore_errors=True)
    members: dict[str, Config] = {name: own | {"members": {}} for name, own, _ in member_configs(job.config)}
    config = _without_validation(for_inner_run(members.get(best.member, job.config), job, folder))
    with muted():
        final = Job.build(config, _index(job), trust_code=True)
    if (step := best.results["selected_step"]) < (total := best.learner.total_steps):
        final.config["trainer"]["max_steps"] = math.ceil(final.learner.total_steps * step / total)
    final.write_records(final.config)


def _without_validation(config: Config) -> Config:
    callbacks = {name: own for name, own in config["callbacks"].items() if "monitor" not in own}
    schedule = defaults("schedule/cosine") if config["schedule"].get("name") == "plateau" else config["schedule"]
    return config | {"callbacks": callbacks, "schedule": schedule, "data": config["data"] | {"final": True}}


def _index(job: Job) -> Index:
    """Return the data with all rows in training, but for a test that the user has given."""
    data = job.data.dataset
    given = np.array(data.index.splits)
    is_too_early = data.times < data.times[data.rows("train")].min()  # A budget leaves the earliest rows out.
    is_kept = (given == "test") | (((given == "val") | is_too_early) & (data.splits == SKIPPED))
    splits = np.where(is_kept, data.splits, "train")
    return replace(data.index, splits=splits.tolist())


def calibrated_like(final: Model, scored: Model) -> Model:
    """Return the final model with the thresholds and intervals of the scored one, which had validation rows."""
    target, theirs = final.spec.target, scored.spec.target
    if isinstance(target, LabelTarget) and isinstance(theirs, LabelTarget):
        target = target.calibrated_like(theirs)
    return final.with_card(replace(final.card, spec=Spec(final.codec, target), settings=scored.card.settings))
