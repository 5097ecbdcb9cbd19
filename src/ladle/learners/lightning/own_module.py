"""Train and test the user's own LightningModule, unchanged, under a Trainer of its own package."""

import contextlib
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import cast

import pytorch_lightning as pl
import torch

from ladle import user_code
from ladle.callbacks.checkpoints import CheckpointsAsScored
from ladle.callbacks.curves import Curves
from ladle.callbacks.early_stopping import EarlyStopping
from ladle.callbacks.logged_score import LoggedScore
from ladle.callbacks.progress import Progress
from ladle.callbacks.replay import Replay
from ladle.callbacks.scalars import KeptHistory
from ladle.checkpoints import latest
from ladle.console import muted
from ladle.core.devices import Devices
from ladle.distributed import signals, world
from ladle.errors import LadleError
from ladle.files import Json
from ladle.learners.lightning.arguments import check_arguments, created
from ladle.learners.lightning.callbacks import Kinds, built
from ladle.learners.lightning.relays import connect
from ladle.learners.lightning.trainer import placement_of_ranks, quiet_lightning
from ladle.lightning_packages import adapted, package_of
from ladle.loggers import Loggers
from ladle.process import environment
from ladle.seeding import reseed_all
from ladle.settings import Whole, check
from ladle.user_code import TARGET

REFUSED = ("logger", "callbacks", "default_root_dir", "enable_checkpointing", "barebones", "model_registry")
CPU = torch.device("cpu")


class OwnModule:
    """The module and the DataModule that a config names. Building it checks the Trainer's settings too."""

    def __init__(self, config: Json, monitor: str, sign: int) -> None:
        self.config, self.monitor, self.sign = config, monitor, sign
        self.seed, self.devices = check("seed", config["seed"], Whole), Devices.of(config["trainer"])
        if not config["model"][TARGET]:
            raise LadleError(f"Name your LightningModule, as in model.{TARGET}=my_file.MyModule.")
        reseed_all(CPU, self.seed)
        has_data = any(value is not None for value in config["data"].values())
        self.data: pl.LightningDataModule | None = user_code.create(config["data"], "data") if has_data else None
        self.module: pl.LightningModule = user_code.create(config["model"], "model")
        if (package := package_of(self.module, "LightningModule")) is None:
            raise LadleError(f"model should be a LightningModule, and is {type(self.module).__name__}.")
        if has_data and package_of(self.data, "LightningDataModule") is not package:
            raise LadleError(
                f"data should be a {package.__name__}.LightningDataModule, to suit the module, "
                f"and is {type(self.data).__name__}."
            )
        self.package = package
        if not self._defines("train_dataloader"):
            raise LadleError(f"There is no train_dataloader. Name your DataModule, as in data.{TARGET}=my_file.MyData.")
        own = [field.name for field in fields(Devices)]
        self.arguments = {key: one for key, one in config["trainer"].items() if key not in own and one is not None}
        check_arguments(self.arguments, REFUSED)
        placement = placement_of_ranks("cpu", self.package)
        with self._lightning():
            try:
                self._trainer(self._callbacks(Loggers(Path()))[0], Path(), placement, accelerator="cpu")
            except (TypeError, ValueError) as error:
                raise LadleError(f"Lightning refuses the trainer's settings: {error}") from error

    def train(self, folder: Path, loggers: Loggers) -> None:
        """Do this rank's part of the training, going on from the folder's checkpoint."""
        with muted():
            checkpoint, _ = latest(folder, trusted=True)
        placement = placement_of_ranks(self.devices.device_type, self.package, trusted=True)
        resumed = {"num_sanity_val_steps": 0}
        with self._lightning(), muted(not world.is_rank_zero()), signals.handled():
            trainer = self._trainer(self._callbacks(loggers)[0], folder, placement, **(resumed if checkpoint else {}))
            connect(trainer, loggers, self.package, dropped="")
            trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint, weights_only=False)

    def test(self, checkpoint: Path, loggers: Loggers, step: int) -> dict[str, float]:
        """Return what `test_step` logs on a checkpoint. One process tests, since DDP would count some items twice."""
        if not (self._defines("test_step") and self._defines("test_dataloader")):
            return {}
        placement = placement_of_ranks(self.devices.device_type, self.package, trusted=True)
        with self._lightning(), signals.handled():
            trainer = self._trainer(self._callbacks(loggers)[1], loggers.folder, placement, num_nodes=1)
            connect(trainer, loggers, self.package, dropped="epoch", step=step)
            found = trainer.test(
                self.module, ckpt_path=checkpoint, verbose=False, datamodule=self.data, weights_only=False
            )
        return {name: float(value) for of_loader in found for name, value in of_loader.items()}

    def _defines(self, hook: str) -> bool:
        is_overridden = self.package.utilities.model_helpers.is_overridden
        return any(is_overridden(hook, one) for one in (self.module, self.data) if hasattr(one, hook))

    def _callbacks(self, loggers: Loggers) -> tuple[list[pl.Callback], list[pl.Callback]]:
        """Return all the callbacks in order, and those among them that are the user's."""
        best = LoggedScore(self.monitor, self.sign)
        kinds: Kinds = {
            "curves": (Curves, loggers),
            "progress": (Progress, best),
            "early_stopping": (EarlyStopping, best),
            "checkpoint": (CheckpointsAsScored, loggers.folder, best),
        }
        (*built_in, last), own = built(kinds, self.config["callbacks"], loggers.folder, {}, self.package)
        every = [best, KeptHistory(loggers.history), *built_in, *own, Replay(self.seed), last]
        return [adapted(one, self.package, "Callback") for one in every], own

    def _trainer(self, callbacks: list[pl.Callback], folder: Path, placement: Json, **fixed: object) -> pl.Trainer:
        given, stock = created(self.arguments, folder, self.package), self.package.callbacks
        plugins = [*placement.get("plugins", []), *given.pop("plugins", [])]
        if "strategy" not in placement:
            given.pop("strategy", None)
        usual = {
            "accelerator": self.devices.device_type,
            "precision": self.devices.lightning_precision,
            "max_epochs": -1,
            "enable_progress_bar": any(isinstance(one, stock.ProgressBar) for one in callbacks),
            "enable_checkpointing": any(isinstance(one, stock.Checkpoint) for one in callbacks),
            "enable_model_summary": False,
            "enable_autolog_hparams": False,
        }
        own = {"plugins": plugins, "callbacks": callbacks, "default_root_dir": folder, "logger": False}
        return cast(pl.Trainer, self.package.Trainer(**usual | placement | given | own | fixed))

    @contextlib.contextmanager
    def _lightning(self) -> Iterator[None]:
        """Start each stage from the same seed, so that a DataModule's `setup` splits its data alike each time."""
        reseed_all(CPU, self.seed)
        with quiet_lightning(), environment({"PL_GLOBAL_SEED": str(self.seed), "PL_SEED_WORKERS": "1"}):
            try:
                yield
            except self.package.utilities.exceptions.MisconfigurationException as error:
                raise LadleError(f"Lightning refuses this: {error}") from error
