"""Set finished runs side by side."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ladle.console import log, nearby
from ladle.errors import LadleError, counted
from ladle.files import read_csv, read_json
from ladle.report.curves import read_history, series
from ladle.report.figures import Chart, Table
from ladle.training.changes import CIRCUMSTANCES, matches
from ladle.training.folder import holds_run, is_finished, read_config
from ladle.training.overrides import flat


@dataclass(frozen=True)
class Entry:
    folder: Path
    settings: dict[str, Any]
    results: dict[str, Any]

    @property
    def tested(self) -> list[Any]:
        items = sorted(
            (row["hash"], row["label"]) for row in read_csv(self.folder / "splits.csv") if row["split"] == "test"
        )
        return [items, read_csv(self.folder / "pairs.csv") if (self.folder / "pairs.csv").exists() else None]


@dataclass(frozen=True)
class Comparison:
    tables: list[Table]
    curves: list[Chart]
    warnings: list[str]


def compare(paths: Sequence[Path]) -> Comparison:
    """Ranked on the first run's validation score. A folder of runs, such as a sweep's, stands for all of them."""
    entries = _entries(paths)
    if len(tasks := sorted({entry.settings["task.name"] for entry in entries})) > 1:
        raise LadleError(f"Runs of different tasks have no score in common: {', '.join(tasks)}.")
    first = entries[0].results
    monitor, headline, sign = first["monitor"], first["interval"]["score"], 1 if first["higher_is_better"] else -1
    entries.sort(key=lambda entry: -sign * entry.results["val"].get(monitor, -sign * float("inf")))

    every_key = dict.fromkeys(key for entry in entries for key in entry.settings)
    keys = [key for key in every_key if len({str(entry.settings.get(key)) for entry in entries}) > 1]
    columns = {
        f"val/{monitor}": ("val", monitor),
        f"test/{headline}": ("test", headline),
        "baseline": ("baseline", headline),
    }

    def scores(entry: Entry) -> list[Any]:
        return [entry.results[part].get(key, "") for part, key in columns.values()]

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
        for key in ("train/loss", f"val/{monitor}")
        if any(key in row for history in histories.values() for row in history)
    ]
    differ = any(entry.tested != entries[0].tested for entry in entries[1:])
    return Comparison(tables, curves, ["The runs' test sets differ, so their scores cannot be compared."] * differ)


def _entries(paths: Sequence[Path]) -> list[Entry]:
    folders = []
    for path in (path.expanduser().absolute() for path in paths):
        found = [path] if holds_run(path) else sorted(file.parent for file in path.rglob("run.json"))
        if not found:
            raise LadleError(f"{path} is not a run folder, and holds none.")
        folders += found
    if unfinished := [folder for folder in folders if not is_finished(folder)]:
        log.warning(f"Leaving out {counted(len(unfinished), 'unfinished run')}, such as {nearby(unfinished[0])}.")
    entries = []
    for folder in dict.fromkeys(filter(is_finished, folders)):
        settings = {
            k: v for k, v in flat(read_config(folder)) if k.startswith("data.") or not matches(k, CIRCUMSTANCES)
        }
        entries.append(Entry(folder, settings, read_json(folder / "results.json")))
    if not entries:
        raise LadleError("None of these runs has finished. `ladle resume` finishes one.")
    return entries


def _spread(values: Sequence[Any]) -> str:
    numbers = [value for value in values if value != ""]
    if len(numbers) < 2:
        return "".join(f"{number:.4g}" for number in numbers)
    return f"{statistics.mean(numbers):.4g} ± {statistics.stdev(numbers):.2g}"
