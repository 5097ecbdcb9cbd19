"""Weights & Biases. It never prompts: with no login, or no connection, it records offline."""

import os
import re
import signal
import sys
import threading
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from ladle.console import log, nearby, shell
from ladle.errors import LadleError, Stopped, first_line
from ladle.files import Json, cache_dir, write_text
from ladle.loggers.base import Histogram, Logger
from ladle.process import environment
from ladle.report import Chart, Confusion, Figure, Table
from ladle.runtime.sheets import sheet

if TYPE_CHECKING:
    import wandb

CONNECT_SECONDS = 20
UPLOAD_SECONDS = 120
QUIET = {"WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}  # It reads these on import, and on a start.
ARTIFACT = re.compile(r"(wandb-artifact://)?(?P<name>[^/:.~][^/:]*/([^/:]+/)?[^/:]+:[\w.-]+)")


def agents_run() -> str | None:
    """Return the id of the run for which a `wandb agent` has started this process."""
    return os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else None


def downloaded(path: object) -> Path | None:
    """If a path names an artifact, such as `team/ladle/model-ID:best`, return its copy in the cache."""
    if not (found := ARTIFACT.fullmatch(str(path))) or Path(str(path)).exists():
        return None
    with environment(QUIET):
        import wandb

        try:
            if not wandb.login(prompt=False, verify=False):
                raise LadleError("there is no login. Run `wandb login`.")
            artifact = wandb.Api(timeout=CONNECT_SECONDS).artifact(found["name"], type="model")
            return Path(artifact.download(str(cache_dir("wandb") / artifact.digest)))
        except Exception as error:
            raise LadleError(f"{path} is no file, and wandb cannot fetch it: {first_line(error)}") from error


class WandbLogger(Logger):
    def __init__(
        self,
        run: Path,
        *,
        project: str = "ladle",
        entity: str | None = None,
        name: str | None = None,
        group: str | None = None,
        tags: list[str] | None = None,
        log_model: bool = False,
        items: bool = False,
    ) -> None:
        self.folder, self.tags, self.log_model, self.items = run, tags or [], log_model, items
        self._names = {"project": project, "entity": entity, "name": name or "/".join(run.parts[-2:]), "group": group}
        self._wandb: Any = None
        self._run: Any = None

    @property
    def experiment(self) -> "wandb.Run":
        return self._run

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if self._run is None:
            self._open(config, monitors)

    def _open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if "wandb" not in sys.modules:
            os.environ.pop("WANDB_SERVICE", None)  # A parent's service would keep the record of a failed start open.
        with environment(QUIET):
            import wandb

            self._wandb = wandb
            self._start_as_set(config)
        # wandb's own step cannot go back to a checkpoint's.
        self._run.define_metric("*", step_metric="step")
        for name, sign in monitors.items():
            self._run.define_metric(name, step_metric="step", summary="max" if sign > 0 else "min")

    def _start_as_set(self, config: Json) -> None:
        """wandb itself knows the mode, the host and the login, from the environment and from its own commands."""
        mode = self._wandb.setup().settings.mode
        if mode in ("offline", "dryrun", "disabled"):
            self._start(config, mode)
            return
        try:
            if self._wandb.run is not None or self._wandb.login(prompt=False, verify=False):
                self._start(config, mode)
                log.info(f"Logging to {self._run.url}")
                return
            log.info("wandb has no login, so it records offline. `wandb login` gives a live dashboard.")
        except Exception as error:
            log.warning(f"Cannot reach wandb, so it records offline: {first_line(error)}")
            self._wandb.teardown()
        self._start(config, "offline")

    def _start(self, config: Json, mode: str) -> None:
        self._run = self._wandb.init(
            **self._names,
            id=self._run_id(),
            resume="allow",  # Offline too, or `wandb sync` sends each stretch from step 0.
            mode=mode,
            dir=self.folder,
            config=dict(config),
            tags=list(dict.fromkeys([config["task"]["name"], config["recipe"][:64], *self.tags])),
            reinit="create_new",
            settings=self._wandb.Settings(console="off", silent=True, init_timeout=CONNECT_SECONDS),
        )

    def _run_id(self) -> str:
        """Kept in the run folder, so that a resume continues the same run. A `wandb agent` chooses its own."""
        file = self.folder / "wandb" / "id"
        if not file.exists():
            write_text(file, agents_run() or uuid.uuid4().hex[:12])
        return file.read_text()

    def scalars(self, step: int, values: Mapping[str, object]) -> None:
        self._run.log({"step": step, **values})

    def histograms(self, step: int, histograms: Mapping[str, Histogram]) -> None:
        self.scalars(step, {name: self._wandb.Histogram(np_histogram=both) for name, both in histograms.items()})

    def image(self, step: int, name: str, image: Image.Image) -> None:
        self.scalars(step, {name: self._wandb.Image(image)})

    def table(self, step: int, name: str, table: Table) -> None:
        self.scalars(step, {name: self._table(table)})

    def _table(self, table: Table) -> "wandb.Table":
        columns, rows = list(table.columns), [list(row) for row in table.rows]
        if table.pictures:
            pictures = [self._wandb.Image(sheet(images, len(images))) for images in table.pictures]
            columns, rows = ["picture", *columns], [[one, *row] for one, row in zip(pictures, rows, strict=True)]
        return self._wandb.Table(columns=columns, data=rows)

    def figure(self, step: int, section: str, figure: Figure) -> None:
        if figure.shows_items and not self.items:
            return None
        if isinstance(figure, Confusion):
            kind, fields = "confusion_matrix/v1", {"Actual": "true", "Predicted": "answer", "nPredictions": "count"}
        elif isinstance(figure, Chart):
            kind = "scatter/v0" if figure.series[0].style == "dots" else "line/v0"
            fields = {"x": figure.axes[0], "y": figure.axes[1], "stroke": "series"}
        else:
            return super().figure(step, section, figure)
        chart = self._wandb.plot_table(f"wandb/{kind}", self._table(figure.as_table()), fields, {"title": figure.title})
        return self.scalars(step, {f"{section}/{figure.name}": chart})

    def model(self, path: Path, step: int) -> None:
        self._run.summary["selected_step"] = step
        if self.log_model:
            self._run.log_artifact(path, name=f"model-{self._run.id}", type="model", aliases=["latest", "best"])

    def close(self, error: BaseException | None) -> None:
        if self._run is None:
            return
        run, self._run = self._run, None
        folder, offline = Path(run.dir).parent, run.offline and not run.disabled
        if isinstance(error, Stopped) and error.number != signal.SIGINT:
            run.mark_preempting()  # A sweep then queues the run again.
        upload = threading.Thread(target=run.finish, args=[1 if error else 0], daemon=True)
        upload.start()
        upload.join(UPLOAD_SECONDS)  # Left alone, wandb waits for ever for a connection that has gone.
        if offline or upload.is_alive():
            log.info(f"wandb's record is on this machine. To upload it: wandb sync {shell(nearby(folder))}")
