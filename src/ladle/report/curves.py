"""A run's history as charts."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ladle.console import log
from ladle.files import Json, read_csv
from ladle.report.figures import Chart, Series

History = Sequence[Mapping[str, float]]
SPLIT_IN_NAME = re.compile(r"^(train(ing)?|val(id(ation)?)?)[/_]|_(step|epoch)$")


def read_history(run: Path) -> list[dict[str, float]]:
    try:
        rows = list(read_csv(file)) if (file := run / "metrics.csv").exists() else []
        return [{name: float(value) for name, value in row.items() if value} for row in rows]
    except (OSError, ValueError, TypeError):
        log.warning(f"Cannot read {run / 'metrics.csv'}, so there are no curves. Was it saved by another program?")
        return []


def series(history: History, key: str, label: str) -> Series:
    rows = [row for row in history if key in row]
    return Series(
        label, [row["step"] for row in rows], [row[key] for row in rows], "marked" if len(rows) < 40 else "line"
    )


def curves(history: History, monitor: str) -> list[Chart]:
    """All that training logged, the score that picks the model, and the learning rate. Members are overlaid."""
    keys = [key for key in dict.fromkeys(key for row in history for key in row) if key.startswith(("train/", "val/"))]
    trained = [key.rpartition("/")[2] for key in keys if key.startswith("train/")]
    charts = []
    for name in dict.fromkeys([*trained, monitor]):
        own = [key for key in keys if key.rpartition("/")[2] == name]
        of_members = [key for key in own if key.count("/") > 1]
        if own:
            charts.append(Chart(name, name, ("step", ""), [series(history, key, key) for key in of_members or own]))
    return [*charts, Chart("lr", "lr", ("step", ""), [series(history, "lr", "lr")])] if charts else []


def logged_curves(history: History) -> list[Chart]:
    """Chart whatever a user's module has logged. Names that differ only in their split share a chart."""
    keys: dict[str, list[str]] = {}
    for key in dict.fromkeys(key for row in history for key in row if key not in ("step", "epoch")):
        keys.setdefault(SPLIT_IN_NAME.sub("", key), []).append(key)
    return [Chart(name, name, ("step", ""), [series(history, key, key) for key in own]) for name, own in keys.items()]


def range_chart(found: Json) -> Chart:
    """Draw the range test of `optim.lr=auto`."""
    exponents, losses = [math.log10(rate) for rate in found["rates"]], found["losses"]
    picked = Series(f"optim.lr={found['lr']:g}", [math.log10(found["lr"])] * 2, [min(losses), max(losses)], "guide")
    axes = "log10 of the learning rate", "smoothed loss"
    return Chart("range_test", "The range test", axes, [Series("loss", exponents, losses), picked])
