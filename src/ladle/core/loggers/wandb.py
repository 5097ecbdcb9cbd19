"""Weights & Biases. It never prompts: with no login, or no connection, it records offline."""

import contextlib
import netrc
import os
import sys
import threading
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from PIL import Image

from ladle.console import log, nearby, shell
from ladle.core.loggers.base import Histogram, Logger
from ladle.files import Json, write_text
from ladle.process import environment
from ladle.report import Chart, Confusion, Figure, Table
from ladle.report.sheet import sheet

CONNECT_SECONDS = 20
UPLOAD_SECONDS = 120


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
    ) -> None:
        self.folder, self.tags, self.log_model = run, tags or [], log_model
        self._names = {"project": project, "entity": entity, "name": name or "/".join(run.parts[-2:]), "group": group}
        self._wandb: Any = None
        self._run: Any = None

    def open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if self._run is None:
            self._open(config, monitors)

    def _open(self, config: Json, monitors: Mapping[str, int]) -> None:
        if os.environ.get("WANDB_MODE") not in ("offline", "disabled") and _is_logged_in():
            try:
                self._start(config, os.environ.get("WANDB_MODE", "online"))
                log.info(f"Logging to {self._run.url}")
            except Exception as error:
                log.warning(f"Cannot reach wandb, so it records offline: {str(error).splitlines()[0]}")
                self._wandb.teardown()
        if self._run is None:
            self._start(config, "disabled" if os.environ.get("WANDB_MODE") == "disabled" else "offline")
        # wandb's own step starts again at 0 on an offline resume, and cannot go back to a checkpoint's.
        self._run.define_metric("*", step_metric="step")
        for name, sign in monitors.items():
            self._run.define_metric(f"val/{name}", step_metric="step", summary="max" if sign > 0 else "min")

    def _start(self, config: Json, mode: str) -> None:
        # wandb reads these when it is imported, and when it starts its service.
        quiet = {"WANDB_MODE": mode, "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
        if "wandb" not in sys.modules:
            os.environ.pop("WANDB_SERVICE", None)  # A parent's service would keep the record of a failed start open.
        with environment(quiet):
            import wandb

            self._wandb = wandb
            self._run = wandb.init(
                **self._names,  # type: ignore[arg-type]
                id=self._id(),
                resume="allow" if mode == "online" else None,
                mode=mode,  # type: ignore[arg-type]
                dir=self.folder,
                config=dict(config),
                tags=list(dict.fromkeys([config["task"]["name"], config["recipe"][:64], *self.tags])),
                reinit="create_new",
                settings=wandb.Settings(console="off", silent=True, init_timeout=CONNECT_SECONDS),
            )

    def _id(self) -> str:
        """Kept in the run folder, so that a resume continues the same run. A `wandb agent` chooses its own."""
        file = self.folder / "wandb" / "id"
        if not file.exists():
            agents = os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else None
            write_text(file, agents or uuid.uuid4().hex[:12])
        return file.read_text()

    def scalars(self, step: int, values: Mapping[str, object]) -> None:
        self._run.log({"step": step, **values})

    def histograms(self, step: int, histograms: Mapping[str, Histogram]) -> None:
        self.scalars(step, {name: self._wandb.Histogram(np_histogram=both) for name, both in histograms.items()})

    def image(self, step: int, name: str, image: Image.Image) -> None:
        self.scalars(step, {name: self._wandb.Image(image)})

    def table(self, step: int, name: str, table: Table) -> None:
        self.scalars(step, {name: self._table(table)})

    def _table(self, table: Table) -> Any:
        columns, rows = list(table.columns), [list(row) for row in table.rows]
        if table.pictures:
            pictures = [self._wandb.Image(sheet(images, len(images))) for images in table.pictures]
            columns, rows = ["picture", *columns], [[one, *row] for one, row in zip(pictures, rows, strict=True)]
        return self._wandb.Table(columns=columns, data=rows)

    def figure(self, step: int, section: str, figure: Figure) -> None:
        if isinstance(figure, Confusion):
            kind, fields = "confusion_matrix/v1", {"Actual": "true", "Predicted": "answer", "nPredictions": "count"}
        elif isinstance(figure, Chart):
            kind = "scatter/v0" if figure.series[0].style == "dots" else "line/v0"
            fields = {"x": figure.axes[0], "y": figure.axes[1], "stroke": "series"}
        else:
            return super().figure(step, section, figure)
        chart = self._wandb.plot_table(f"wandb/{kind}", self._table(figure.as_table()), fields, {"title": figure.title})
        return self.scalars(step, {f"{section}/{figure.name}": chart})

    def results(self, results: Json, model: Path) -> None:
        super().results(results, model)
        self._run.summary["selected_step"] = results["selected_step"]
        if self.log_model:
            self._run.log_artifact(model, name=f"model-{self._run.id}", type="model")

    def close(self, finished: bool) -> None:
        if self._run is None:
            return
        run, self._run = self._run, None
        folder, offline = Path(run.dir).parent, run.offline
        upload = threading.Thread(target=run.finish, args=[0 if finished else 1], daemon=True)
        upload.start()
        upload.join(UPLOAD_SECONDS)  # Left alone, wandb waits for ever for a connection that has gone.
        if offline or upload.is_alive():
            log.info(f"wandb's record is on this machine. To upload it: wandb sync {shell(nearby(folder))}")


def _is_logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    for file in (os.environ.get("NETRC"), "~/.netrc", "~/_netrc"):
        with contextlib.suppress(OSError, netrc.NetrcParseError):
            if file and host in netrc.netrc(Path(file).expanduser()).hosts:
                return True
    return False
