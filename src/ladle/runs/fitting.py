"""Fit a job's learners, on all ranks where they can use them, and calibrate their models."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch

from ladle.config.overrides import Config
from ladle.console import log
from ladle.core.data import TaskData
from ladle.core.supervised.data import SupervisedData
from ladle.distributed import world
from ladle.errors import RunFailed
from ladle.files import Json
from ladle.inference import Model, SupervisedModel
from ladle.learners import Learner
from ladle.nets.heads import HeadedNet
from ladle.runs.job import ONLY, Job
from ladle.runs.ranks import RunFiles


@dataclass(frozen=True)
class Fitted:
    member: str
    learner: Learner[TaskData]
    model: Model  # It is calibrated, and ready to be tested and saved.
    results: Json  # These are the entries of `results.json` that need no test.


def fit(job: Job) -> list[Fitted]:
    """Return the fitted models, the best on validation data first."""
    started = [name for name, one in job.learners.items() if not one.first_step or one.first_step < one.total_steps]
    if late := [name for name in job.learners if name not in started]:
        log.warning(f"The run ends before these members start: {', '.join(late)}.")
    for member in started:
        _train(job, member)
    return _ranked(job, started)


def _train(job: Job, member: str) -> None:
    learner = job.learners[member]
    learner.announce(job.folder_of(member))
    if not learner.uses_ranks or learner.settings.ranks == 1:
        return job.train(member)
    learner.prepare()
    files = RunFiles.of(job.folder, [job.folder_of(member)])
    theirs = partial(_on_another_rank, job.config, job.data.for_other_ranks(), files, member)
    return world.together(partial(job.train, member), theirs, learner.settings.device_type)


def _on_another_rank(config: Config, data: TaskData, files: RunFiles, member: str) -> Callable[[], None]:
    job = Job.around(data, files.here(config, stack := contextlib.ExitStack()))

    def train() -> None:
        with stack:
            job.train(member)

    return train


def _blended(job: Job) -> Fitted:
    """Return the one model of a blend. It is the first member's net, with the others blended in."""
    each = [learner.restore(job.folder_of(member)) for member, learner in job.learners.items()]
    for learner in job.learners.values():
        learner.require_sound(job.model_of(learner))
    (first, *others), data = job.learners.values(), cast(SupervisedData, job.learner.data)
    for other, share in zip(others, [*job.shares.values()][1:], strict=True):
        cast(HeadedNet, first.net).blend_in(cast(HeadedNet, other.net), share)
    model, scores = cast(SupervisedModel, job.task.calibrate(job.model_of(first), first)), {}
    if len(val := data.dataset.rows("val")):
        outputs = data.outputs_of(model.net, model.apply, val)
        scores = model.scores_from(outputs, data.dataset.truth(val), data.dataset.weights(val)) | first.own_metrics(
            "val"
        )
    for learner in job.learners.values():
        learner.refit(job.model_of(learner))
    model.net.load_state_dict(first.net.state_dict())
    seconds, steps = sum(one["train_seconds"] for one in each), max(one["steps"] for one in each)
    return Fitted(ONLY, first, model, first.results(scores, seconds, steps, steps) | {"blend": job.shares})


def _ranked(job: Job, members: list[str]) -> list[Fitted]:
    if job.shares:
        return [_blended(job)]
    fitted = []
    for member in members:
        learner = job.learners[member]
        results = learner.restore(job.folder_of(member))
        model = job.task.calibrate(job.model_of(learner), learner)
        fitted.append(Fitted(member, learner, model, results | learner.refit(model)))
    monitor = job.learner.monitor
    fitted.sort(key=lambda one: -job.learner.monitors[monitor] * one.results["val"].get(monitor, 0))
    fitted[0].learner.require_sound(fitted[0].model)
    return fitted


@contextlib.contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise RunFailed("Out of memory. Raise optim.accumulate, or lower data.batch_size.") from error
