"""Draw charts with matplotlib, without touching its global state."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from PIL import Image

from ladle.report.figures import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

COLOURS = ("#2563eb", "#ea580c", "#16a34a", "#dc2626", "#9333ea", "#92400e", "#db2777", "#0891b2", "#ca8a04", "#334155")
GREY = "#94a3b8"
SIZE = (4.4, 3.0)
STYLE: Any = {
    "text.parse_math": False,  # A name such as $x_1$ stays as it is.
    "svg.fonttype": "none",  # The browser sets the text, so every script that it knows comes out.
    "svg.hashsalt": "ladle",  # The same chart gives the same text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "grid.color": "#e2e8f0",
    "axes.axisbelow": True,
}


def colours(chart: Chart) -> list[str]:
    return [GREY if one.style == "guide" else COLOURS[place % len(COLOURS)] for place, one in enumerate(chart.series)]


def svg(chart: Chart) -> str:
    """Without a title or a legend, which the page sets as text."""
    with _canvas(1, 1) as figure:
        _draw(chart, axes := figure.add_axes((0.15, 0.16, 0.82, 0.8)))
        if max(map(abs, axes.get_ylim())) >= 10_000:  # Its numbers would push the axis's name off the page.
            axes.set_position((0.22, 0.16, 0.75, 0.8))
        figure.savefig(
            text := io.StringIO(),
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    return text.getvalue()[text.getvalue().index("<svg") :]


def png(charts: Sequence[Chart]) -> Image.Image:
    columns = min(3, len(charts))
    rows = -(-len(charts) // columns)
    with _canvas(rows, columns) as figure:
        figure.subplots_adjust(0.15 / columns, 0.16 / rows, 0.98, 1 - 0.1 / rows, 0.25, 0.4)
        for place, chart in enumerate(charts, 1):
            axes = figure.add_subplot(rows, columns, place, title=chart.title)
            axes.legend(_draw(chart, axes), [series.label for series in chart.series], frameon=False)
        figure.savefig(content := io.BytesIO(), format="png", dpi=100)
    return Image.open(content).convert("RGB")


@contextlib.contextmanager
def _canvas(rows: int, columns: int) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        yield Figure((SIZE[0] * columns, SIZE[1] * rows))


def _draw(chart: Chart, axes: "Axes") -> list["Line2D"]:
    looks: dict[str, dict[str, Any]] = {
        "line": {},
        "marked": {"marker": "o", "markersize": 3},
        "dots": {"marker": "o", "markersize": 3, "markeredgewidth": 0, "linestyle": "none", "alpha": 0.7},
        "area": {"drawstyle": "steps-mid"},
        "guide": {"linestyle": "--", "linewidth": 1},
    }
    lines = []
    for series, colour in zip(chart.series, colours(chart), strict=True):
        lines += axes.plot(series.x, series.y, color=colour, **looks[series.style])
        if series.style == "area":
            axes.fill_between(series.x, series.y, step="mid", color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=chart.axes[0], ylabel=chart.axes[1])
    if chart.logarithmic:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):  # Matplotlib's own labels are formulas, which `STYLE` turns off.
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
    else:
        axes.locator_params(nbins=5)
    return lines
