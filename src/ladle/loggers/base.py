"""The interface of a logger. Every call has the step, which is the one axis of all charts."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from PIL import Image

from ladle.data import Array
from ladle.files import Json
from ladle.report import Chart, Confusion, Figure, Sheet, Table
from ladle.runtime.sheets import sheet

Histogram = tuple[Array, Array]  # The counts, and the edges of their bins.


class Logger:
    """A place for a run's numbers and figures. A subclass takes those that it can show.

    Building one only checks its settings; `open` starts it.
    """

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        """Start logging, unless that has begun. `monitors` maps logged names to 1 if higher is better, or to -1."""

    def scalars(self, step: int, values: Mapping[str, float]) -> None: ...

    def histograms(self, step: int, histograms: Mapping[str, Histogram]) -> None: ...

    def image(self, step: int, name: str, image: Image.Image) -> None: ...

    def table(self, step: int, name: str, table: Table) -> None: ...

    def figure(self, step: int, section: str, figure: Figure) -> None:
        name = f"{section}/{figure.name}"
        if isinstance(figure, Sheet):
            self.image(step, name, sheet(figure.images, figure.columns))
        elif isinstance(figure, Chart | Confusion):
            self.table(step, name, figure.as_table())
        elif isinstance(figure, Table):
            self.table(step, name, figure)

    def figures(self, step: int, section: str, figures: Iterable[Figure]) -> None:
        for figure in figures:
            self.figure(step, section, figure)

    def results(self, results: Json) -> None:
        parts = results.keys() & {"test", "baseline", "cross_validation"}
        scores = {f"{part}/{key}": value for part in sorted(parts) for key, value in results[part].items()}
        self.scalars(results["steps"], {name: value for name, value in scores.items() if isinstance(value, float)})

    def model(self, path: Path, step: int) -> None:
        """Take note of the model that a run has saved, which is that of this step."""

    def close(self, error: BaseException | None) -> None:
        """End the logging. `error` is what has ended the run early, if anything has."""
