"""What there is to show, as plain data. The page and each logger draw it in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ladle.data import Array


@dataclass(frozen=True)
class Figure:
    name: str  # For files and dashboards.
    title: str
    note: str = field(default="", kw_only=True)
    # Whether it shows single items of the user's, their names or reconstructions. Those stay on the machine by default.
    shows_items: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Sheet(Figure):
    images: Array  # uint8, N x H x W x C.
    columns: int | None = None


@dataclass(frozen=True)
class Table(Figure):
    """With `pictures`, which has some uint8 N x H x W x C images for each row, it is a gallery."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    pictures: Sequence[Array] | None = None


@dataclass(frozen=True)
class Confusion(Figure):
    classes: Sequence[str]
    counts: Array  # By true class, then by answer.
    shows_items: bool = field(default=False, kw_only=True)

    def as_table(self) -> Table:
        cells = zip(*self.counts.nonzero(), strict=True)
        rows = [(self.classes[true], self.classes[answer], int(self.counts[true, answer])) for true, answer in cells]
        return Table(self.name, self.title, ("true", "answer", "count"), rows)


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float] | Array
    y: Sequence[float] | Array
    style: Literal["line", "marked", "dots", "area", "guide"] = "line"


@dataclass(frozen=True)
class Chart(Figure):
    axes: tuple[str, str]
    series: Sequence[Series]
    logarithmic: bool = False  # Both axes.
    shows_items: bool = field(default=False, kw_only=True)

    def as_table(self) -> Table:
        drawn = [series for series in self.series if series.style != "guide"]
        rows = [(one.label, float(x), float(y)) for one in drawn for x, y in zip(one.x, one.y, strict=True)]
        return Table(self.name, self.title, ("series", *self.axes), rows)


def roc_chart(is_positive: Array, scores: Array, axes: tuple[str, str]) -> Chart:
    from sklearn.metrics import roc_curve

    false, true, _ = roc_curve(is_positive, scores)
    return Chart("roc", "ROC curve", axes, [Series("model", false, true), Series("chance", [0, 1], [0, 1], "guide")])
