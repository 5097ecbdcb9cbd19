"""Give a run its ranks, and give those on other machines the files of its folder."""

import contextlib
import importlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from ladle import user_code
from ladle.checkpoints import latest
from ladle.config.overrides import Config, Override, apply, flat
from ladle.console import muted
from ladle.core.devices import Devices
from ladle.data.splits.record import FINAL
from ladle.distributed import copies, launchers, ranks, sharing
from ladle.errors import LadleError

T = TypeVar("T")

NEEDED = "config.yaml", "run.json", "borrowed/**/*", "code/**/*", "folds/*.npy"


def on_rank_zero(config: Config, command: Callable[[], T]) -> T:
    """Carry out a command on rank 0, after checking that SLURM has started as many tasks as the config has devices."""
    if launchers.slurm_tasks()[0] > 1:
        launchers.check_tasks(Devices.of(config["trainer"]).processes)
    return ranks.on_rank_zero(command)


@contextlib.contextmanager
def ranks_for(config: Config) -> Iterator[None]:
    """Have the ranks that a config asks for at hand."""
    devices, team = Devices.of(config["trainer"]), sharing.team
    if team and devices.devices not in (1, "auto", team.local_size):
        raise LadleError(
            f"trainer.devices={devices.devices}, but {team.local_size} ranks were started on this machine."
        )
    with ranks.started(devices.processes, devices.device_type):
        if "recipe" in config:  # Importing takes seconds, which the other ranks can spend while this one prepares.
            ranks.tell_others(_import_training)
        if team is None and (objects := user_code.objects_in(config)):  # A launcher's ranks have made their own.
            ranks.tell_others(partial(user_code.register, objects))
        yield


def _import_training() -> None:
    importlib.import_module("ladle.learners.lightning")


@dataclass(frozen=True)
class RunFiles:
    """These are the files from which a job is built and resumed, as rank 0 has them below the run's folder."""

    root: Path
    files: list[Path]

    @classmethod
    def of(cls, folder: Path, resumed: Iterable[Path] = (), trusted: bool = False) -> Self:
        """List a run's records, those of any run that it lies in, and the checkpoints of some folders."""
        is_inner = folder.name == FINAL or folder.parent.name == "folds"
        root = next((one for one in folder.parents[: 2 * is_inner] if (one / "run.json").is_file()), folder)
        files = {file for one in (root, folder) for pattern in NEEDED for file in one.glob(pattern)}
        with muted():
            files |= {file for one in resumed if (file := latest(one, trusted)[0])}
        return cls(root, sorted(file for file in files if file.is_file()))

    def here(self, config: Config, stack: contextlib.ExitStack) -> Config:
        """Return a config whose paths hold on this rank. On another machine they lead to copies in `stack`."""
        if not copies.is_far():
            return config
        own = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ladle-")))
        for file in self.files:
            copies.copy_file(file, own / file.relative_to(self.root))
        paths = {key: Path(value) for key, value in flat(config) if isinstance(value, str)}
        inside = {key: path.relative_to(self.root) for key, path in paths.items() if path.is_relative_to(self.root)}
        return apply(config, [Override(key, str(own / path)) for key, path in inside.items()], resolve=False)
