"""A run's history as charts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ladle.files import read_csv
from ladle.report.figures import Chart, Series

History = Sequence[Mapping[str, float]]


def read_history(run: Path) -> History:
    rows = read_csv(run / "metrics.csv") if (run / "metrics.csv").exists() else []
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


def series(history: History, key: str, label: str) -> Series:
    rows = [row for row in history if key in row]
    return Series(
        label, [row["step"] for row in rows], [row[key] for row in rows], "marked" if len(rows) < 40 else "line"
    )


def curves(history: History, monitor: str) -> list[Chart]:
    """All that training logged, the score that picks the model, and the learning rate."""
    keys = list(dict.fromkeys(key for row in history for key in row))
    names = dict.fromkeys([*(key.removeprefix("train/") for key in keys if key.startswith("train/")), monitor, "lr"])
    charts = []
    for name in names:
        if found := [series(history, key, key) for key in (f"train/{name}", f"val/{name}", name) if key in keys]:
            charts.append(Chart(name, name, ("step", ""), found))
    return charts
