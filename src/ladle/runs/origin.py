"""Record where a run comes from: its command, its libraries, its git commit, and a copy of the user's code."""

import contextlib
import platform
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ladle import code_files, migrations
from ladle.errors import LadleError
from ladle.files import Json

LIBRARIES = ("ladle", "torch", "pytorch-lightning", "numpy", "pillow", "timm", "transformers")


def record_origin(run: Path, config: Json, overrides: Sequence[str]) -> Json:
    """Copy the user's code into a run, and return the entries of `run.json` that say how it was started."""
    if any(code_files.targets(config)):
        code_files.keep(run, code_files.imported_from(Path.cwd()) | code_files.sources_of(config))
    return {
        "command": sys.argv,
        "overrides": list(overrides) or [f"recipe={config['recipe']}"],
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "git": _git_commit(),
    }


def with_origin(config: Json, run: Path) -> Json:
    """Return the config as dashboards get it, with the run's overrides and its git commit."""
    about = migrations.read(run, "run")
    return config | {"run": config["run"] | {key: about[key] for key in ("overrides", "git")}}


def require_same_code(run: Path, config: Json) -> None:
    """Raise if a run's copies of code are not the files that a command names, since the run would go by its copies."""
    for file in (found[1] for found in map(code_files.IN_A_FILE.fullmatch, code_files.targets(config)) if found):
        sources = code_files.load(Path(file)).sources
        for pattern in ("", "final/", "folds/*/"):
            if not all(code_files.are_in(kept, sources) for kept in run.glob(pattern + code_files.FOLDER)):
                raise LadleError(
                    f"{file} has changed since the run in {run} began. Choose another run.dir, or add --trust-code "
                    "to go on with the run's own copy."
                )


def _git_commit() -> str | None:
    """Return the commit of the working directory, which ends in `-dirty` if files have changed since."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        words = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()
    return None
