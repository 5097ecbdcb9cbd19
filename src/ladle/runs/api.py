"""`ladle.train`."""

import os
from collections.abc import Iterable, Mapping

from ladle.config.overrides import Override, parse
from ladle.config.request import Request
from ladle.config.user_groups import SEARCH_PATH
from ladle.data.sources import is_named
from ladle.errors import LadleError
from ladle.lightning_packages import package_of
from ladle.runs.folder import Run
from ladle.runs.lifecycle import start


def train(
    recipe: str | os.PathLike[str],
    data: object = None,
    overrides: Iterable[str] | Mapping[str, object] = (),
    trust_code: bool = False,
) -> Run:
    """Train a recipe, test the result and write its run folder, as `ladle train` does.

    Args:
        recipe: A recipe's name, or the path of a YAML file.
        data: A path, the name of a data set, `inputs`, `(inputs, labels)`, or a mapping laid out like an `.npz`
            file. Inputs are an array, a tensor, or a list of PIL images, paths or texts. It may also be a torch
            or Hugging Face Dataset, or a mapping of one for each split. The recipe `lightning` takes a DataModule.
        overrides: Words such as `"optim.lr=0.01"`, or a mapping such as `{"optim.lr": 0.01}`. Where a key takes a
            `_target_`, the mapping may hold the object itself, such as `{"net": MyNet()}`.
        trust_code: Whether the saved models that the overrides name may run code from outside Ladle.
    """
    return start(*request_for(recipe, data, overrides), trust_code)


def request_for(
    recipe: str | os.PathLike[str], data: object, overrides: Iterable[str] | Mapping[str, object]
) -> tuple[Request, object]:
    """Return the request that the arguments of `train` make, and the data if it is in memory."""
    given, source = [Override("recipe", os.fspath(recipe))], None
    if package_of(data, "LightningDataModule"):
        given += parse({"data": data})
    elif is_named(data):
        given.append(Override("data", data))
    elif isinstance(data, str | os.PathLike):
        given.append(Override("data.path", os.fspath(data)))
    elif data is not None:
        given, source = [*given, Override("data", "files")], data
    given += parse(overrides)
    for override in given:
        if override.is_for_hydra and override.key != SEARCH_PATH:
            raise LadleError(f"{override.key} is for the command line. From Python, only {SEARCH_PATH} has a meaning.")
    return Request.of(given), source
