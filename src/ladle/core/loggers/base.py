"""The interface of a logger. Every call has the step, which is the one axis of all charts."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PIL import Image
from pytorch_lightning.loggers import Logger as LightningLogger

from ladle.data import Array
from ladle.files import Json
from ladle.report import Chart, Confusion, Figure, Sheet, Table
from ladle.report.sheet import sheet

Histogram = tuple[Array, Array]  # The counts, and the edges of their bins.


class Logger(LightningLogger):
    """A Lightning logger that also takes Ladle's figures, as far as a subclass has a place for them.

    Building one only checks its settings; `open` starts it.
    """

    clock: Callable[[], int] | None = None  # The steps taken. Lightning's own count is one behind.

    @property
    def name(self) -> str:
        return "ladle"

    @property
    def version(self) -> str:
        return ""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """What `self.log` and Lightning's callbacks send. Lightning adds an `epoch`, which Ladle's own rows have."""
        if values := {name: value for name, value in metrics.items() if name != "epoch"}:
            self.scalars(self.clock() if self.clock else step or 0, values)

    def log_hyperparams(self, *_: object, **__: object) -> None:
        """`open` gets the whole config."""

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        """It may be called again while the logger is open."""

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

    def results(self, results: Json, model: Path) -> None:
        parts = results.keys() & {"test", "baseline", "cross_validation"}
        scores = {f"{part}/{key}": value for part in sorted(parts) for key, value in results[part].items()}
        self.scalars(results["steps"], {name: value for name, value in scores.items() if isinstance(value, float)})

    def close(self, finished: bool) -> None: ...
