"""Size a job to its budget from a few timings. The outcome is in its config and its splits, so a resume repeats it."""

import copy
import math
from dataclasses import replace

import numpy as np

from ladle.config.candidates import Candidate
from ladle.config.overrides import Config
from ladle.console import log, muted
from ladle.core.data import SAMPLE_SIZES, TaskData
from ladle.data import SKIPPED, Array, by_class
from ladle.errors import counted
from ladle.learners.head import HeadLearner
from ladle.nets.encoders import Encoder
from ladle.runs.budget import Budget
from ladle.runs.job import Job
from ladle.runs.resolving import resolve
from ladle.runs.selection.trials import Round

# The baseline, the figures and the files are allowed these seconds, and this share of the time.
CLOSING_SECONDS, CLOSING_SHARE = 4, 0.05
JUDGING_SHARE = 0.1  # A task that makes items also has to judge them, which is not timed.
SHOWN_ITEMS = 1600  # Without cached features, up to so many items go through the net for the checks and the figures.
STEP_MARGIN = 1.1  # A run's steps also log, draw and save.
TIMING_SHARE, MOST_TIMING_SECONDS = 0.02, 5
LEAST_SAVING = 2  # No items are left out to save fewer seconds.
LEAST_OF_A_CLASS = {"train": 8, "val": 2}
TIMED_SAMPLE = 2  # A head is timed on this one of the samples.


def pace(job: Job, budget: Budget) -> None:
    """Cut a job's training items or its steps down to the budget, or add fine-tuning if time is left, in place."""
    if math.isinf(budget.left):
        return
    work = _before_closing(job, budget)
    if work.left < 0:
        log.warning("run.budget is too short to read, learn and test this data, so the run will take longer.")
    work, has_steps = work.share(1 / job.fits), any(one.uses_ranks for one in job.learners.values())
    heads = _cut_items(job, work.share(1 / 2) if has_steps else work)
    if has_steps:
        _cut_steps(job, Budget(work.end - heads))
    elif job.candidate and job.candidate.fine_tuned and job.data.has_validation and work.left > 2 * heads:
        _add_fine_tuning(job, job.candidate.fine_tuned, Budget(budget.share(1 / job.fits).end - heads))


def _before_closing(job: Job, budget: Budget) -> Budget:
    """Return the budget less what it takes to test and to save the model."""
    each, data = [one.seconds_per_item() for one in job.learners.values()], job.data.dataset
    per_item = sum(each) if job.shares else max(each)
    passes = len(data.rows("test")) if job.data.needs_training(data) else 0
    if any(one.uses_ranks for one in job.learners.values()):
        passes += len(data.rows("val")) + min(SHOWN_ITEMS, 3 * len(job.data.pool))
    share = CLOSING_SHARE + (JUDGING_SHARE if job.task.comparison is None else 0)
    return Budget(budget.share(1 - share).end - CLOSING_SECONDS - per_item * passes)


def _cut_items(job: Job, budget: Budget) -> float:
    """Leave out the items for whose features and heads there is no time. Return the seconds that the rest take."""
    data, per_item, known = job.data, 0.0, job.choice["items"] if job.choice else 0
    for learner in job.learners.values():
        if not isinstance(encoder := getattr(learner.net, "encoder", None), Encoder):
            continue
        if encoder.is_fixed and isinstance(learner, HeadLearner):
            entry = Round(job, data.samples()[: TIMED_SAMPLE + 1][-1], False).attempt(Candidate("", learner.config))
            per_item, known = per_item + learner.config["net"].get("bags", 1) * entry.fit_seconds / entry.items, 0
        elif encoder.frozen and (learner.takes_steps or not learner.uses_ranks):
            per_item += learner.seconds_per_item()
    if not per_item:
        return 0
    most = max(SAMPLE_SIZES[0], known + int(max(0, budget.left) / per_item))
    if (len(data.pool) - most) * per_item > LEAST_SAVING:
        job.data = data.with_dataset(replace(data.dataset, splits=_splits_with(data, most)))
        log.info(f"run.budget leaves time to learn from {len(job.data.pool):,} of the {len(data.pool):,} items.")
        with muted():
            job.build_learners()
    solving = job.choice["leaderboard"][0]["fit_seconds"] / 2 if job.choice and known else 0
    return per_item * max(0, len(job.data.pool) - known) + solving


def _splits_with(source: TaskData, most: int) -> Array:
    """Return splits that keep about so many of the pool: the latest or the first tried, and some of every class."""
    data, order = source.dataset, source.trial_order
    is_kept = np.isin(data.splits, ("test", "val") if data.index.times else "test")
    if data.index.times:
        order = order[np.argsort(-data.times[order], kind="stable")]
        order = order[~is_kept[order]]
    is_kept[order[:most]] = True
    strata = source.strata(data)
    for split, least in LEAST_OF_A_CLASS.items() if not data.index.times else ():
        for rows in by_class(order[data.splits[order] == split], strata):
            is_kept[rows[:least]] = True
    return np.where(is_kept, data.splits, SKIPPED)


def _cut_steps(job: Job, budget: Budget) -> None:
    learners = [one for one in job.learners.values() if one.uses_ranks]
    seconds = min(MOST_TIMING_SECONDS, TIMING_SHARE * max(0, budget.left))
    with muted():
        per_step = sum(job.learner_of(one.config).seconds_per_step(seconds) for one in learners)
    epoch = job.data.main_stream.steps_per_epoch
    per_item = sum(one.seconds_per_item() for one in learners if one.data.features is None)
    validation = per_item * len(job.data.dataset.rows("val"))
    per_step = STEP_MARGIN * per_step + validation / learners[0].settings.val_steps(epoch)
    steps = max(1, int((budget.left - validation) / per_step))
    if steps < (planned := learners[0].total_steps or epoch):
        log.info(f"run.budget leaves time for {steps:,} of the recipe's {counted(planned, 'step')}.")
        job.config["trainer"]["max_steps"] = steps
        with muted():
            job.build_learners()


def _add_fine_tuning(job: Job, plan: Config, budget: Budget) -> None:
    """Make the job a plan that also fine-tunes its encoder, if there is time for an epoch."""
    tuned = replace(job, config=copy.deepcopy(plan))
    tuned.data = job.data.with_dataset(job.data.dataset, batch_size=tuned.config["data"]["batch_size"])
    with muted():
        tuned.build_learners()
        resolve(tuned)
        _cut_steps(tuned, _before_closing(tuned, budget))
    if (steps := max(one.total_steps for one in tuned.learners.values())) >= tuned.data.main_stream.steps_per_epoch:
        log.info(f"run.budget leaves time to fine-tune the encoder too, for {counted(steps, 'step')}.")
        job.config, job.data, job.learners = tuned.config, tuned.data, tuned.learners
