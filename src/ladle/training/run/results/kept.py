"""The weights that a run keeps: those of its last step, unless an earlier step did better by more than chance."""

from dataclasses import dataclass
from pathlib import Path

import torch

from ladle.callbacks.divergence import Diverged
from ladle.console import log, muted
from ladle.core import Checkpoint, TaskModule
from ladle.core.plan import PlanModule
from ladle.files import Json
from ladle.inference import Model
from ladle.training.checkpoints.files import Damaged, latest, read_checkpoint
from ladle.training.run.setup.job import Job

DIVERGED = 1.25  # A loss on training items of this many times a constant answer's is not one of slow learning.


class WorseThanConstant(Diverged):
    """The training has ended, so no resume can mend it."""


@dataclass(frozen=True)
class Trained:
    model: Model
    module: TaskModule
    results: Json  # Those that need no test.


def trained(job: Job) -> Trained:
    """Return the run's model with the kept weights, or fail if its training has diverged."""
    if not job.total_steps:
        return _trained(job, job.module, None, 0, {})
    last = _last(job.folder)
    kept = _kept(job, last)
    job.module.load_state_dict(kept["state_dict"])
    job.module.on_load_checkpoint(kept)
    with muted():
        job.module.cache_features(torch.device(job.trainer.device_type))
    return _sound(_trained(job, job.module, last, kept["global_step"], kept["standing"]["latest"]))


def trained_members(job: Job, plan: PlanModule) -> dict[str, Trained]:
    """Return the members that have started, from the best on validation data to the worst."""
    last, found = _last(job.folder), dict[str, Trained]()
    plan.load_state_dict(last["state_dict"])
    for name, (step, val) in _standings(plan, last).items():
        if step < last["global_step"]:
            plan.members[name].load_state_dict(plan.best_weights[name])
        one = _trained(job, plan.members[name], last, step, val)
        found[name] = one if found else _sound(one)
    return found


def winner(job: Job) -> tuple[str | None, int]:
    """Return the best of any members, and the step that is kept."""
    if isinstance(job.module, PlanModule):
        name, (step, _) = next(iter(_standings(job.module, _last(job.folder)).items()))
        return name, step
    return None, _kept(job, _last(job.folder))["global_step"]


def _standings(plan: PlanModule, last: Checkpoint) -> dict[str, tuple[int, Json]]:
    plan.on_load_checkpoint(last)
    each = {
        name: (tracker.best_step, tracker.best)
        if _keeps_earlier(member, plan.monitor)
        else (last["global_step"], tracker.latest)
        for name, member in plan.members.items()
        if (tracker := member.best_tracker).best
    }
    return dict(sorted(each.items(), key=lambda one: -plan.monitors[plan.monitor] * one[1][1][plan.monitor]))


def _keeps_earlier(module: TaskModule, monitor: str) -> bool:
    return bool(module.best_tracker.best) and module.best_tracker.leads_beyond_chance(monitor, module.evidence(monitor))


def _kept(job: Job, last: Checkpoint) -> Checkpoint:
    job.module.on_load_checkpoint(last)
    if not _keeps_earlier(job.module, job.module.monitor):
        return last
    try:
        return read_checkpoint(job.folder / "checkpoints" / "best.ckpt")
    except Damaged as error:
        log.warning(f"{error} The model comes from the last checkpoint instead.")
        return last


def _last(folder: Path) -> Checkpoint:
    path, _ = latest(folder)
    assert path is not None
    return read_checkpoint(path)


def _trained(job: Job, module: TaskModule, last: Checkpoint | None, step: int, val: Json) -> Trained:
    model = job.model(module)
    if refit := module.refit():
        model.net.load_state_dict(module.net.state_dict())
    results = {
        "steps": last["global_step"] if last else 0,
        "train_seconds": round(last["callbacks"]["Progress"]["seconds"], 2) if last else 0.0,
        "monitor": job.module.monitor,
        "higher_is_better": module.monitors[job.module.monitor] > 0,
        "selected_step": step,
        "counts": job.data.dataset.counts(),
        "val": val,
    }
    return Trained(model, module, results | refit)


def _sound(one: Trained) -> Trained:
    if not (ratio := one.module.loss_against_constant(one.model)) <= DIVERGED:
        raise WorseThanConstant(
            f"Training diverged: on its own training items, the model's loss is {ratio:,.1f} times that of a constant "
            "answer. No model is saved. Start a new run with a lower optim.lr, or with optim.clip=1."
        )
    return one
