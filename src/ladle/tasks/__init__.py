"""One folder to a task, imported only when needed. Its `task.py` declares the `Task`.

Its `model.py` also names the task's model as `MODEL`, so that a saved one loads without Lightning.
"""

import os
import pkgutil
from dataclasses import replace
from typing import TYPE_CHECKING

from ladle import user_code
from ladle.errors import LadleError, unknown
from ladle.settings import Section

if TYPE_CHECKING:
    import torch

    from ladle.core.data import TaskData
    from ladle.core.task import Task
    from ladle.inference import Model

TASKS = ("classifier", "regressor", "metric", "autoencoder", "anomaly", "gan", "translation", "segmenter")


def find_task(section: Section) -> "Task[TaskData, Model]":
    """Return the task that a config's `task` section names. One from outside Ladle is a module that holds the parts."""
    if not section.get(user_code.TARGET):
        return pkgutil.resolve_name(f"{_package(section['name'])}.task:TASK")
    from ladle import Model, TaskDataModule, TaskModule
    from ladle.core.task import Task

    parts = user_code.resolve(section[user_code.TARGET], "task._target_")
    module, data, model = (_subclass_in(section, base) for base in (TaskModule, TaskDataModule, Model))
    return Task(
        data=data,
        model=model,
        module=module,
        monitors=getattr(module, "monitors", {}),
        conclude=lambda trained, learner, run: parts.conclude(trained, learner.state, run),
        summary=parts.summary,
        figures=getattr(parts, "figures", lambda *_: []),
    )


def _package(name: str) -> str:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return f"{__name__}.{name}"


def _subclass_in(section: Section, base: type) -> type:
    module = user_code.resolve(section[user_code.TARGET], "task._target_")
    classes = (one for one in vars(module).values() if isinstance(one, type) and issubclass(one, base))
    own = [one for one in classes if one.__module__.startswith(module.__name__)]
    for found in own:
        if not any(found in other.__mro__[1:] for other in own):  # Otherwise it is only a base of the task's class.
            return found
    raise LadleError(f"{module.__name__} defines no subclass of ladle.{base.__name__}, which a task needs.")


def load(
    path: str | os.PathLike[str],
    device: "str | torch.device | None" = None,
    trust_code: bool = False,
    net: object = None,
) -> "Model":
    """Load the model in a run folder or a model folder, on the best device at hand unless one is given.

    A model that names the user's own code needs `trust_code`. If its net was an object in Python, `net` is one like it.
    """
    from ladle.data.splits.record import run_of
    from ladle.inference import Model
    from ladle.inference.folder import find_model, read_model
    from ladle.storage.mirror import on_disk

    folder = find_model(on_disk(os.fspath(path))).resolve()
    card, weights = read_model(folder, lambda: load(folder / "encoder", device, trust_code))
    named = [card.code, card.spec.to_json(), card.net if net is None else {**card.net, user_code.TARGET: None}]
    user_code.require_trust(named, trust_code, folder / "model.json")
    if net is not None:
        card = replace(card, net={**card.net, **user_code.named(net)})
    kind = (
        _subclass_in(card.code, Model)
        if user_code.TARGET in card.code
        else pkgutil.resolve_name(f"{_package(card.task)}.model:MODEL")
    )
    return kind(card, weights, device, run_of(folder))
