"""Create, lock and read a run's folder."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import filelock
import yaml

from ladle import migrations, user_code
from ladle.errors import LadleError, listed
from ladle.files import Json, clear_partial, write_text
from ladle.outputs import RUN_CONTENTS
from ladle.tasks import load

if TYPE_CHECKING:
    from ladle.inference import Model


@dataclass(frozen=True)
class Run:
    """A finished training."""

    dir: Path
    results: Json = field(repr=False, compare=False)  # This is the content of `results.json`.
    _trusted: bool = field(default=False, repr=False, compare=False)  # This process has run its code already.

    @classmethod
    def finished(cls, folder: Path) -> Self:
        return cls(folder, migrations.read(folder, "results"), True)

    @cached_property
    def model(self) -> "Model":
        return load(self.dir, trust_code=self._trusted)


def holds_run(folder: Path) -> bool:
    return (folder / "config.yaml").is_file()


def is_finished(folder: Path) -> bool:
    return (folder / "results.json").is_file()


def require_vacant(folder: Path) -> None:
    if holds_run(folder):
        raise LadleError(f"{folder} already holds a run. Continue it with `ladle resume`, or choose another run.dir.")
    if folder.is_file():
        raise LadleError(f"{folder} is a file. Choose another run.dir.")
    if taken := [name for name in RUN_CONTENTS if (folder / name).exists()]:
        raise LadleError(f"A run would overwrite {listed(taken)} in {folder}. Choose another run.dir.")


def make_folder(folder: Path | None, recipe: str) -> Path:
    """Create the folder that was asked for, or else a new one named after the time."""
    timed = Path("runs", recipe, time.strftime("%Y-%m-%d_%H-%M-%S")).absolute()
    try:
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            return folder
        candidates = itertools.chain([timed], (timed.with_name(f"{timed.name}_{n}") for n in itertools.count(2)))
        timed.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with contextlib.suppress(FileExistsError):
                (candidate := next(candidates)).mkdir()
                return candidate
    except OSError as error:
        raise LadleError(f"Cannot create {folder or timed}: {error.strerror}. Choose another run.dir.") from error


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder against other writers. The system drops the lock when the process dies, if it has flock."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise LadleError(
            f"Another job is training in {folder}. Wait for it, or stop it. If none is, delete {lock.lock_file}: "
            "on a file system without flock, a killed job can leave it behind."
        ) from None
    except OSError as error:
        raise LadleError(f"Cannot write in {folder}: {error.strerror}.") from error
    try:
        for place in (folder, folder / "checkpoints", *folder.glob("media/**/")):
            clear_partial(place)
        yield
    finally:
        lock.release()


def require_trust(folder: Path, config: Json, trusted: bool | set[str]) -> None:
    """Raise unless all the code that a run's files name is trusted, including that of its folds and final fit."""
    about = migrations.read(folder, "run") if (folder / "run.json").exists() else {}
    named = [config, about.get("spec")]
    if config["data"].get("folds") is not None:  # Folds are built from these, or from their own files.
        named += [about.get("requested"), about.get("candidates")]
    user_code.require_trust(named, trusted, folder)
    for fold in filter(holds_run, [*folder.glob("folds/*"), folder / "final"]):
        require_trust(fold, read_config(fold), trusted)


def write_config(folder: Path, config: Json) -> None:
    write_text(
        folder / "config.yaml", migrations.CONFIG_HEADER + yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
    )


def read_config(folder: Path) -> Json:
    if not holds_run(folder):
        raise LadleError(f"{folder} is not a run folder: it has no config.yaml.")
    try:
        config = migrations.read_config(folder)
        config["run"]["dir"] = str(folder)  # It may have moved.
    except (OSError, ValueError, TypeError, KeyError, yaml.YAMLError) as error:
        raise LadleError(f"{folder / 'config.yaml'} is damaged: {' '.join(str(error).split())}") from error
    return config
