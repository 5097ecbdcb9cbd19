"""Set finished runs side by side."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ladle import migrations
from ladle.config.changes import RUNTIME_KEYS
from ladle.config.effects import is_among
from ladle.config.overrides import flat
from ladle.console import log, nearby
from ladle.data.splits.record import FINAL
from ladle.errors import LadleError, counted
from ladle.files import Json, read_csv
from ladle.report import Chart, Table
from ladle.report.curves import read_history, series
from ladle.report.summary import logged_name
from ladle.runs.folder import holds_run, is_finished, read_config
from ladle.tasks import TASKS, find_task
from ladle.user_code import TARGET


@dataclass(frozen=True)
class Entry:
    folder: Path
    settings: Json
    results: Json

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = flat(read_config(folder))
        settings = {key: value for key, value in config if key.startswith("data.") or not is_among(key, RUNTIME_KEYS)}
        return cls(folder, settings, migrations.read(folder, "results"))

    @property
    def objective(self) -> Json:
        """The settings on which the meaning of its `loss` depends."""
        return {key: value for key, value in self.settings.items() if key.startswith(("task.", "loss."))}

    @property
    def tested(self) -> list[object]:
        if not (self.folder / "splits.csv").exists():  # The user's own DataModule does not say.
            return []
        items = sorted(
            (row["hash"], row["label"]) for row in read_csv(self.folder / "splits.csv") if row["split"] == "test"
        )
        return [items, list(read_csv(self.folder / "pairs.csv")) if (self.folder / "pairs.csv").exists() else None]


@dataclass(frozen=True)
class Comparison:
    tables: list[Table]
    curves: list[Chart]
    warnings: list[str]


def ranked(entries: Sequence[Entry]) -> tuple[str, list[Entry]]:
    """Return the name of a validation score, and the runs sorted by it with the best first.

    It is the first run's monitor. Losses of different kinds cannot be compared, and give way to the task's usual score.
    """
    first, settings = entries[0].results, entries[0].settings
    monitor, sign = first["monitor"], 1 if first["higher_is_better"] else -1
    is_built_in = (
        not settings.get(f"task.{TARGET}") and settings["task.name"] in TASKS
    )  # Comparing runs none of the user's code.
    if monitor == "loss" and is_built_in and any(entry.objective != entries[0].objective for entry in entries):
        monitor, sign = next(iter(find_task({"name": settings["task.name"]}).monitors.items()))
    return monitor, sorted(entries, key=lambda entry: -sign * entry.results["val"].get(monitor, -sign * math.inf))


def compare(paths: Sequence[Path]) -> Comparison:
    """Compare finished runs in tables and curves. A folder of runs, such as a sweep's, stands for all of them."""
    entries = _entries(paths)
    if len(tasks := sorted({entry.settings["task.name"] for entry in entries})) > 1:
        raise LadleError(f"Runs of different tasks have no score in common: {', '.join(tasks)}.")
    headline = next((entry.results["interval"]["score"] for entry in entries if "interval" in entry.results), "")
    monitor, entries = ranked(entries)

    every_key = dict.fromkeys(key for entry in entries for key in entry.settings)
    keys = [key for key in every_key if len({str(entry.settings.get(key)) for entry in entries}) > 1]
    columns = {(name := logged_name(entries[0].results, monitor)): ("val", monitor)}
    if headline:
        columns |= {f"test/{headline}": ("test", headline), "baseline": ("baseline", headline)}
    else:
        columns |= {key: ("test", key) for key in entries[0].results["test"]}

    def scores(entry: Entry) -> list[float | str]:
        return [entry.results.get(part, {}).get(key, "") for part, key in columns.values()]

    def settings(entry: Entry, chosen: list[str]) -> tuple[str, ...]:
        return tuple(str(entry.settings.get(key, "")) for key in chosen)

    rows = [(nearby(entry.folder), *scores(entry), *settings(entry, keys)) for entry in entries]
    tables = [Table("runs", "Runs", ("run", *columns, *keys), rows, note="The best on validation data first.")]
    but_seed, groups = [key for key in keys if key != "seed"], dict[tuple[str, ...], list[Entry]]()
    for entry in entries:
        groups.setdefault(settings(entry, but_seed), []).append(entry)
    if len(groups) < len(entries):
        rows = [
            (len(own), *map(_spread, zip(*map(scores, own), strict=True)), *values) for values, own in groups.items()
        ]
        tables.append(
            Table("seeds", "Over seeds", ("runs", *columns, *but_seed), rows, note="Mean ± standard deviation.")
        )

    histories = {nearby(entry.folder): read_history(entry.folder) for entry in entries}
    curves = [
        Chart(key, key, ("step", ""), [series(history, key, name) for name, history in histories.items()])
        for key in ("train/loss", name)
        if any(key in row for history in histories.values() for row in history)
    ]
    differ = any(entry.tested != entries[0].tested for entry in entries[1:])
    warnings = ["The runs' test sets differ, so their scores cannot be compared."] if differ else []
    return Comparison(tables, curves, warnings)


def _entries(paths: Sequence[Path]) -> list[Entry]:
    folders = []
    for path in (path.expanduser().absolute() for path in paths):
        found = [path] if holds_run(path) else sorted(file.parent for file in path.rglob("run.json"))
        if not found:
            raise LadleError(f"{path} is not a run folder, and holds none.")
        folders += [one for one in found if one == path or not _is_inside_a_run(one)]
    if unfinished := [folder for folder in folders if not is_finished(folder)]:
        log.warning(f"Leaving out {counted(len(unfinished), 'unfinished run')}, such as {nearby(unfinished[0])}.")
    if not (entries := [Entry.read(folder) for folder in dict.fromkeys(filter(is_finished, folders))]):
        raise LadleError("None of these runs has finished. `ladle resume` finishes one.")
    return entries


def _is_inside_a_run(folder: Path) -> bool:
    """Say whether a folder is a run's fold, or its final fit."""
    owner = folder.parent.parent if folder.parent.name == "folds" else folder.parent
    return holds_run(owner) and (folder.name == FINAL or folder.parent.name == "folds")


def _spread(values: Sequence[float | str]) -> str:
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < 2:
        return "".join(f"{number:.4g}" for number in numbers)
    return f"{statistics.mean(numbers):.4g} ± {statistics.stdev(numbers):.2g}"
