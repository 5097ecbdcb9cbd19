"""One folder to a task, found by the task's name and imported only when needed.

`model.py` has the task's `Model`, `module.py` its `TaskModule`, `data.py` its `TaskDataModule`, `results.py` the
functions `conclude` and `summary`, and `figures.py` the function `figures`.
"""

import importlib
import os
import pkgutil
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ladle.errors import unknown

if TYPE_CHECKING:
    import torch

    from ladle.inference.model import Model


def part(task: str, file: str) -> ModuleType:
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if task not in known:
        raise unknown("task", task, known)
    return importlib.import_module(f"{__name__}.{task}.{file}")


def class_in(task: str, file: str, base: Any) -> Any:
    """The one subclass of `base` that a task's file defines."""
    module = part(task, file)
    own = [found for found in vars(module).values() if isinstance(found, type) and found.__module__ == module.__name__]
    return next(found for found in own if issubclass(found, base))


def load(path: str | os.PathLike[str], device: "str | torch.device | None" = None) -> "Model":
    """The model in a run folder or a model folder, on the best device at hand unless one is given."""
    from ladle.inference.folder import find_model, read_model
    from ladle.inference.model import Model

    folder = find_model(Path(path).expanduser()).resolve()
    card, weights = read_model(folder)
    model: Model = class_in(card.task, "model", Model)(card, weights, device)
    if folder.name == "model" and (folder.parent / "splits.csv").is_file():
        model.run_dir = folder.parent
    return model
