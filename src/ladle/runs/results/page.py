"""What every run's `report.html` has: its title, and how to repeat the run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from ladle import migrations
from ladle.config import changes
from ladle.config.overrides import Override, flat
from ladle.config.own_module import is_own_module
from ladle.console import shell
from ladle.files import Json
from ladle.report import Figure, Summary
from ladle.report.page import write_page
from ladle.report.summary import training_words
from ladle.runs.folder import read_config
from ladle.runs.job import is_in_memory

UNFINISHED = "This run has not finished, so it has no test score. `ladle resume` finishes it."


def write_run_page(
    folder: Path,
    results: Json | None,
    sections: Mapping[str, Sequence[Figure]],
    warnings: Sequence[str],
    summary: Summary | None = None,
) -> Path:
    config, about = read_config(folder), migrations.read(folder, "run")
    write_page(
        path := folder / "report.html",
        "report.html",
        title=config["recipe"],
        subtitle=f"Run {folder.name}. " + (training_words(results) if results else ""),
        warnings=warnings if results else [UNFINISHED],
        summary=summary,
        results=results,
        sections=sections,
        commands=_commands(config, about),
        versions=", ".join(f"{name} {version}" for name, version in about["versions"].items())
        + (f". Git commit {about['git']}" if about["git"] else ""),
        config=yaml.safe_dump(config, allow_unicode=True, sort_keys=False),
    )
    return path


def _commands(config: Json, about: Json) -> list[str]:
    commands = [shell("ladle", "train", *about["overrides"])]
    if not is_own_module(config) and is_in_memory(config):
        commands[0] += " data.path=DATA  # The data was given in memory."
    if changed := changes.training_changes(about["started"], config):
        values = dict(flat(config))
        resumed = [Override(key, values.get(key)) for key in changed]
        commands.append(shell("ladle", "resume", "RUN", *resumed) + "  # At some step on the way.")
    return commands
