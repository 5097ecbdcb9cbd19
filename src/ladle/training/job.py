"""A config turned into objects. Building a job checks every setting, and writes nothing."""

import inspect
import platform
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pytorch_lightning as pl

from ladle.callbacks.divergence import DivergenceGuard
from ladle.callbacks.early_stopping import EarlyStopping
from ladle.callbacks.progress import Progress
from ladle.callbacks.scalars import Scalars
from ladle.console import log
from ladle.core.datamodule import TaskDataModule
from ladle.core.interval import Interval
from ladle.core.module import TaskModule
from ladle.data.modalities import spec_from_json
from ladle.data.sources import existing
from ladle.errors import LadleError, unknown
from ladle.files import read_json, write_json
from ladle.inference.record import Record
from ladle.report.sheet import save_sheet
from ladle.settings import Whole, build, check
from ladle.tasks import class_in
from ladle.training.checkpoints import Checkpoints
from ladle.training.folder import write_config
from ladle.training.overrides import Config
from ladle.training.sections import TrainerSettings

CALLBACKS = ("scalars", "early_stopping", "checkpoint")
LIBRARIES = ("ladle", "torch", "pytorch-lightning", "numpy", "pillow", "timm")


@dataclass
class Job:
    config: Config
    data: TaskDataModule
    module: TaskModule

    @classmethod
    def build(cls, config: Config, source: Any = None, recorded: Path | None = None) -> Self:
        """With `recorded`, the data has to be that of the run in this folder, and is split as it was there."""
        task, seed = config["task"]["name"], check("seed", config["seed"], Whole)
        build(TrainerSettings, "trainer", config["trainer"])
        callbacks(config, Path())

        settings = dict(config["data"])
        path = check("data.path", settings.pop("path"), str | None)
        if source is None and path is None and settings["name"] is None and recorded is not None:
            raise LadleError(
                "This run's data was given in memory. Repeat the call to ladle.train with its run.dir and "
                "run.resume=auto, or give the same arrays as data.path=FILE.npz."
            )
        source = existing(path) if source is None and path is not None else source
        data = class_in(task, "data", TaskDataModule)(source, seed, **settings)
        if recorded is not None and (recorded / "run.json").exists():
            data.restore(spec_from_json(read_json(recorded / "run.json")["spec"]), Record.read(recorded))

        module_class = class_in(task, "module", TaskModule)
        _, *parameters = inspect.signature(module_class).parameters.values()
        sections = [config[p.name] for p in parameters if p.kind is not p.KEYWORD_ONLY]
        own = {key: value for key, value in config["task"].items() if key != "name"}
        module = build(module_class, "task", own, data.spec, *sections)
        module.attach(data)
        return cls(config, data, module)

    @property
    def folder(self) -> Path:
        return Path(self.config["run"]["dir"])

    @property
    def trainer(self) -> TrainerSettings:
        return build(TrainerSettings, "trainer", self.config["trainer"])

    @property
    def total_steps(self) -> int:
        return self.trainer.total_steps(self.data.sampler.steps_per_epoch)

    def stretch(self) -> None:
        """Give a small data set `trainer.min_steps`, by multiplying its epochs and what is counted in them."""
        trainer, checkpoint = self.config["trainer"], self.config["callbacks"]["checkpoint"]
        factor = -(-trainer["min_steps"] // self.total_steps)
        if factor < 2 or trainer["max_steps"] is not None:
            return
        trainer["max_epochs"] *= factor
        for section, key in ((trainer, "val_every"), (checkpoint, "every")):
            if (interval := Interval.parse(key, section[key], clock=True)).unit == "epoch":
                section[key] = f"{interval.steps(factor)} epochs"
        log.info(f"The data is small, so it gets {factor} times the recipe's epochs.")

    def write_records(self, requested: Config) -> None:
        """`config.yaml` comes first and makes the folder a run. `run.json` comes last, and says that all are there."""
        data = self.data.dataset
        write_config(self.folder, self.config)
        if (self.folder / "run.json").exists():
            return
        Record.write(self.folder, data)
        save_sheet(self.folder / "media" / "inputs.png", data.spec, data.inputs(data.sample("train", 64)))
        versions = {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
        about = {"command": sys.argv, "versions": versions, "fingerprint": data.fingerprint}
        write_json(self.folder / "run.json", {**about, "spec": data.spec.to_json(), "requested": requested})


def callbacks(config: Config, folder: Path) -> list[pl.Callback]:
    """In the order in which they have to act: the guard before anything is recorded, and checkpoints last."""
    sections = config["callbacks"]
    if foreign := sections.keys() - CALLBACKS:
        raise unknown("callback", min(foreign), CALLBACKS)
    return [
        DivergenceGuard(),
        build(Scalars, "callbacks.scalars", sections["scalars"], folder),
        Progress(),
        build(EarlyStopping, "callbacks.early_stopping", sections["early_stopping"]),
        build(Checkpoints, "callbacks.checkpoint", sections["checkpoint"], folder),
    ]
