"""A config turned into objects. Building a job checks every setting, and writes nothing."""

import contextlib
import gc
import platform
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self

import torch

from ladle import user_code
from ladle.config.compose import Candidate
from ladle.config.overrides import Config, Override, apply, flat
from ladle.console import log, muted
from ladle.core import Interval, Loggers, TaskDataModule, TaskModule
from ladle.data import Reading
from ladle.errors import LadleError
from ladle.files import Json, existing, optional_write, write_json
from ladle.inference import Card, Model
from ladle.report.sheet import save_png, sheet, sheets
from ladle.settings import Whole, check
from ladle.tasks import find_task
from ladle.training.checkpoints import AUTO, how_often
from ladle.training.distributed import world
from ladle.training.run.folder import write_config
from ladle.training.run.setup.callbacks import callbacks
from ladle.training.run.setup.modules import build_module
from ladle.training.run.setup.parent_runs import ParentRuns
from ladle.training.settings import TrainerSettings

LIBRARIES = ("ladle", "torch", "pytorch-lightning", "numpy", "pillow", "timm", "transformers")


@dataclass(frozen=True)
class Job:
    config: Config
    data: TaskDataModule
    module: TaskModule
    parents: ParentRuns
    choice: Json | None = None  # How a trial picked the config, for `run.json`.
    range_test: Json | None = None  # And how `optim.lr=auto` picked the rate.

    @classmethod
    def build(
        cls, config: Config, source: object = None, recorded: Path | None = None, trust_code: bool = False
    ) -> Self:
        """With `recorded`, the data has to be that of the run in this folder, and is split as it was there.

        `trust_code` is for the models that the config names. The caller answers for the config itself.
        """
        seed, trainer = check("seed", config["seed"], Whole), TrainerSettings.read(config["trainer"])
        callbacks(config, Loggers.of(config["logger"], Path()))
        settings = dict(config["data"])
        path = check("data.path", settings.pop("path"), str | None)
        if source is None and recorded is not None and is_in_memory(config):
            raise LadleError(
                "This run's data was given in memory. Repeat the call to ladle.train with its run.dir and "
                "run.resume=auto, or give the same arrays as data.path=FILE.npz."
            )
        source = existing(path) if source is None and path is not None else source
        recorded = recorded if recorded and (recorded / "run.json").exists() else None
        parents = ParentRuns.load(config, recorded, trainer.device_type, trust_code)
        settings |= {"encoder": parents.models.get("encoder"), "net": parents.net(config)}
        kind = find_task(config["task"]).data
        runs, limits = parents.runs(config), trainer.split_limits
        data = kind(source, seed, _parent_runs=runs, _recorded_run=recorded, _limits=limits, **settings)
        return cls(config, data, build_module(config, data, parents, trust_code), parents)

    @property
    def folder(self) -> Path:
        return Path(self.config["run"]["dir"])

    @cached_property
    def trainer(self) -> TrainerSettings:
        return TrainerSettings.read(self.config["trainer"])

    @cached_property
    def loggers(self) -> Loggers:
        return Loggers.of(self.config["logger"] if world.is_rank_zero() else {}, self.folder)

    def open_loggers(self) -> None:
        self.loggers.send(lambda logger: logger.open(self.config, self.module.monitors))

    def close_loggers(self, finished: bool) -> None:
        self.loggers.send(lambda logger: logger.close(finished))

    def model(self, module: TaskModule) -> Model:
        """The calibrated model with a module's weights, as `ladle.load` would give it."""
        section, reading = self.config["task"], (self.data.dataset.index.reading or Reading()).for_other_data()
        code = {user_code.TARGET: section[user_code.TARGET]} if section.get(user_code.TARGET) else {}
        task, card = find_task(section), Card(section["name"], module.net.section, module.spec, {}, reading, code)
        return task.calibrate(task.model(card, module.net.state_dict(), self.trainer.device_type), module)

    @property
    def total_steps(self) -> int:
        if not self.data.needs_training(self.data.dataset):
            return 0
        return self.trainer.total_steps(self.steps_per_epoch)

    @property
    def steps_per_epoch(self) -> int:
        return self.trainer.steps_per_epoch(self.module.main_stream.steps_per_epoch)

    @contextlib.contextmanager
    def off_the_gpu(self) -> Iterator[None]:
        """While ranks train, the process that has started them leaves them the memory."""
        models = [stage for model in self.parents.models.values() for stage in (model, *model.codec.encoders)]
        for net in (self.module, *(model.net for model in models)):
            net.cpu()
        self.data.leave_devices()
        gc.collect()
        torch.cuda.empty_cache()
        yield
        for model in models:
            model.net.to(model.device)

    def in_folder(self, folder: Path) -> Self:
        return replace(self, config=apply(self.config, [Override("run.dir", str(folder))], resolve=False))

    def stretched(self) -> Self:
        """With `trainer.min_steps` for a small data set, by multiplying its epochs and what is counted in them."""
        is_cut_short = "train" in self.trainer.split_limits or "limit_train_batches" in self.config["trainer"]
        if not self.total_steps or self.trainer.fast_dev_run or is_cut_short:
            return self
        values, factor = dict(flat(self.config)), -(-self.trainer.min_steps // self.total_steps)
        if factor < 2 or self.trainer.max_steps is not None or self.module.is_solved:
            return self
        log.info(f"The data is small, so it gets {factor} times the recipe's epochs.")
        delays = [
            Override(key, n * factor) for key, n in values.items() if key.endswith((".from_epoch", ".start_epoch"))
        ]
        config = apply(self.config, delays, resolve=False)
        config["trainer"]["max_epochs"] *= factor
        saving = config["callbacks"]["checkpoint"]
        saving["every"] = how_often(saving["every"], saving["keep"])
        for section, key in ((config["trainer"], "val_every"), (saving, "every")):
            if section[key] != AUTO and (interval := Interval.parse(key, section[key], clock=True)).unit == "epoch":
                section[key] = f"{interval.steps(factor)} epochs"
        with muted():
            module = build_module(config, self.data, self.parents, trust_code=True) if delays else self.module
        return replace(self, config=config, module=module)

    def write_records(
        self, requested: Config, overrides: Sequence[str] = (), candidates: Sequence[Candidate] = ()
    ) -> None:
        """`config.yaml` comes first and makes the folder a run. `run.json` comes last, and says that all are there."""
        data = self.data.dataset
        write_config(self.folder, self.config)
        if (self.folder / "run.json").exists():
            return
        self.data.keep(self.folder)
        self.parents.keep(self.folder, self.config, self.module)
        for seen in sheets("inputs", "", data.plain.codec, data.plain.examples(64)):
            with optional_write():
                save_png(self.folder / "media" / "inputs.png", sheet(seen.images))
        versions = {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
        about = {"command": sys.argv, "versions": versions, "fingerprint": data.fingerprint}
        asked = {
            "overrides": list(overrides) or [f"recipe={self.config['recipe']}"],
            "requested": requested,
            "started": self.config,
            "choice": self.choice,
            "range_test": self.range_test,
            "candidates": [asdict(candidate) for candidate in candidates],  # Each fold chooses between them anew.
        }
        write_json(self.folder / "run.json", {**about, "spec": data.spec.to_json(), **asked})


def is_in_memory(config: Config) -> bool:
    return all(config["data"][key] is None for key in ("path", "name", "dataset"))
