"""Settle the values of a config that depend on the data: the number of epochs, and `optim.lr=auto`."""

from typing import TYPE_CHECKING, cast

from ladle.checkpoints import AUTO, how_often
from ladle.config.overrides import Override, apply, flat
from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.interval import Interval
from ladle.runs.job import Job

if TYPE_CHECKING:
    from ladle.learners.lightning import LightningLearner


def resolve(job: Job) -> None:
    """Settle the epochs and the learning rate in the job's config, in place. Only gradient descent has them."""
    if not (learner := next((one for one in job.learners.values() if one.takes_steps), None)):
        return
    _stretch(job, cast("LightningLearner[TaskData]", learner))
    if job.config["optim"].get("lr") == "auto":
        from ladle.learners.lightning.range_test import range_test

        job.range_test = range_test(
            job.learner.config, lambda own: cast("LightningLearner[TaskData]", job.learner_of(own))
        )
        job.config["optim"]["lr"] = job.range_test["lr"]
        with muted():
            job.build_learners()


def _stretch(job: Job, learner: "LightningLearner[TaskData]") -> None:
    """Reach `trainer.min_steps` on a small data set, by multiplying its epochs and whatever is counted in them."""
    config, settings = job.config, learner.settings
    is_cut_short = (
        settings.fast_dev_run or "train" in settings.split_limits or "limit_train_batches" in config["trainer"]
    )
    if is_cut_short or settings.max_steps is not None or (factor := -(-settings.min_steps // learner.total_steps)) < 2:
        return
    log.info(f"The data is small, so it gets {factor} times the recipe's epochs.")
    config["trainer"]["max_epochs"] *= factor
    saving = config["callbacks"]["checkpoint"]
    saving["every"] = how_often(saving["every"], saving["keep"])
    for section, key in ((config["trainer"], "val_every"), (saving, "every")):
        if section[key] != AUTO and (interval := Interval.parse(key, section[key], clock=True)).unit == "epoch":
            section[key] = f"{interval.steps(factor)} epochs"
    if delays := [
        Override(key, n * factor) for key, n in flat(config) if key.endswith((".from_epoch", ".start_epoch"))
    ]:
        job.config = apply(config, delays, resolve=False)
        with muted():
            job.build_learners()
