"""The last fit of a run on a history, which also learns from the latest rows. It is a run of its own inside the run."""

import math
import shutil
from dataclasses import replace

import numpy as np

from ladle.config.overrides import Config, Override, apply
from ladle.console import muted
from ladle.data import SKIPPED, Index, LabelTarget, Spec
from ladle.data.splits.record import FINAL
from ladle.inference import Model
from ladle.settings import defaults
from ladle.training.run.folder import read_config
from ladle.training.run.folds import for_inner_run
from ladle.training.run.setup.job import Job
from ladle.training.run.setup.modules import member_configs


def recorded_final_job(job: Job) -> Job:
    with muted():
        folder = job.folder / FINAL
        return Job.build(for_inner_run(read_config(folder), job, folder), _index(job), folder, trust_code=True)


def record_final_job(job: Job, member: str | None, step: int) -> None:
    """Set up the fit, unless that is done. It repeats the training of the `member`, or of the run, up to a `step`."""
    if ((folder := job.folder / FINAL) / "run.json").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    config = next(own for name, own, _ in member_configs(job.config) if name == member) if member else job.config
    config = _without_validation(for_inner_run(config | {"members": {}}, job, folder))
    with muted():
        final = Job.build(config, _index(job), trust_code=True)
        if step < job.total_steps and not final.module.is_solved and final.module.optimizes:
            steps = Override("trainer.max_steps", math.ceil(final.total_steps * step / job.total_steps))
            final = replace(final, config=apply(config, [steps], resolve=False))
        final.write_records(final.config)


def _without_validation(config: Config) -> Config:
    callbacks = {name: own for name, own in config["callbacks"].items() if "monitor" not in own}
    schedule = defaults("schedule/cosine") if config["schedule"].get("name") == "plateau" else config["schedule"]
    return config | {"callbacks": callbacks, "schedule": schedule, "data": config["data"] | {"final": True}}


def _index(job: Job) -> Index:
    """Return the data with all rows in training, but for a test that the user has given."""
    data = job.data.dataset
    given = np.array(data.index.splits)
    splits = np.where((given == "test") | ((given == "val") & (data.splits == SKIPPED)), data.splits, "train")
    return replace(data.index, splits=splits.tolist())


def calibrated_like(final: Model, scored: Model) -> Model:
    """Return the final model with the thresholds and intervals of the one that had rows left to set them on."""
    target, theirs = final.spec.target, scored.spec.target
    if isinstance(target, LabelTarget) and isinstance(theirs, LabelTarget):
        target = target.calibrated_like(theirs)
    return final.with_card(replace(final.card, spec=Spec(final.codec, target), settings=scored.card.settings))
