"""One folder to a task, found by the task's name and imported only when needed.

`model.py` has the task's `Model`, `module.py` its `TaskModule`, `data.py` its `TaskDataModule`, `results.py` the
functions `conclude` and `summary`, and `figures.py` the function `figures`. A task from outside has them all in the one
module that `task._target_` names.
"""

import importlib
import os
import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ladle import user_code
from ladle.errors import LadleError, unknown
from ladle.settings import Section

if TYPE_CHECKING:
    import torch

    from ladle.inference.model import Model


def part(task: Section, file: str) -> Any:
    """`task` is the config's section."""
    if task.get(user_code.TARGET):
        return user_code.resolve(task[user_code.TARGET], "task._target_")
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if task["name"] not in known:
        raise unknown("task", task["name"], known)
    return importlib.import_module(f"{__name__}.{task['name']}.{file}")


def class_in(task: Section, file: str, base: Any) -> Any:
    """The subclass of `base` that a task's file defines."""
    module = part(task, file)
    for found in vars(module).values():
        if isinstance(found, type) and found.__module__.startswith(module.__name__) and issubclass(found, base):
            return found
    raise LadleError(f"{module.__name__} defines no subclass of ladle.{base.__name__}, which a task needs.")


def load(
    path: str | os.PathLike[str],
    device: "str | torch.device | None" = None,
    trust_code: bool = False,
    net: Any = None,
) -> "Model":
    """The model in a run folder or a model folder, on the best device at hand unless one is given.

    A model that names the user's own code needs `trust_code`. If its net was an object in Python, `net` is one like it.
    """
    from ladle.data.codecs.embeddings import EncodedSpec
    from ladle.data.splits.record import run_of
    from ladle.inference.folder import find_model, read_model
    from ladle.inference.model import Model

    folder = find_model(Path(path).expanduser()).resolve()
    card, weights = read_model(folder)
    named = [card.code, card.spec.to_json(), card.net if net is None else {**card.net, user_code.TARGET: None}]
    user_code.require_trust(named, trust_code, folder / "model.json")
    if net is not None:
        card = replace(card, net={**card.net, **user_code.named(net)})
    if isinstance(card.spec, EncodedSpec):
        card = replace(card, spec=replace(card.spec, encoder=load(folder / "encoder", device, trust_code)))
    model: Model = class_in({**card.code, "name": card.task}, "model", Model)(card, weights, device)
    model.run_dir = run_of(folder)
    return model
