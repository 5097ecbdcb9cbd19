"""Build and run the Lightning Trainer of one rank."""

import contextlib
import importlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import CheckpointIO
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from ladle import user_code
from ladle.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from ladle.console import log, muted, nearby
from ladle.core.data import TaskData
from ladle.core.datamodule import Loaders
from ladle.distributed import signals, world
from ladle.errors import LadleError
from ladle.files import Json
from ladle.interval import Interval
from ladle.learners.lightning.arguments import check_arguments, created
from ladle.learners.lightning.callbacks import callbacks
from ladle.learners.lightning.relays import connect
from ladle.lightning_packages import adapted
from ladle.loggers import Loggers
from ladle.process import environment, keep_freed_memory

if TYPE_CHECKING:
    from ladle.learners.lightning import LightningLearner


def fit(learner: "LightningLearner[TaskData]", folder: Path, loggers: Loggers, checkpoint: Path | None) -> None:
    module, settings = learner.module, learner.settings
    keep_freed_memory()
    if settings.compile:
        for part in compilable(module):
            part.compile()  # It is compiled in place, so the weights keep their names.
    # Lightning turns this on for the sake of fork, which Ladle does not use. It costs each optimizer step a `dlopen`.
    without_nvml = environment({"PYTORCH_NVML_BASED_CUDA_CHECK": "0"})
    with quiet_lightning(), muted(not world.is_rank_zero()), signals.handled(), torch.enable_grad(), without_nvml:
        connect(trainer := _trainer(learner, folder, loggers, resumes=checkpoint is not None), loggers)
        try:
            trainer.fit(module, datamodule=loaders_of(learner.data), ckpt_path=checkpoint, weights_only=True)
        except MisconfigurationException as error:
            raise LadleError(f"Lightning refuses this: {error}") from error
        if "profiler" in settings.lightning:
            log.info(f"The profile is in {nearby(folder)}")


def compilable(module: pl.LightningModule) -> list[torch.nn.Module]:
    """Return the parts that `trainer.compile` compiles: those that the module names, or else its encoder."""
    return getattr(module, "compilable", lambda: [module.get_submodule("net.encoder")])()


def loaders_of(data: TaskData) -> Loaders:
    return data if isinstance(data, Loaders) else Loaders(data)


def check_trainer(learner: "LightningLearner[TaskData]") -> None:
    """Refuse the settings that Lightning would refuse, and warn of those that make a resume inexact."""
    arguments, own = learner.settings.lightning, callbacks(learner, Path(), Loggers(Path()))
    check_arguments(arguments)
    if arguments.get("sync_batchnorm") and learner.settings.device_type != "cuda" and learner.settings.ranks > 1:
        raise LadleError("trainer.sync_batchnorm cannot be used: PyTorch has it only for NVIDIA GPUs.")
    if learner.settings.num_nodes not in (None, nodes := world.nodes()):
        raise LadleError(
            f"trainer.num_nodes={learner.settings.num_nodes}, but this job runs on {nodes}. "
            "Start it on each machine with torchrun or srun, or with -m hydra/launcher=submitit_slurm."
        )
    if arguments.get("max_time") or any(isinstance(one, pl.callbacks.Timer) for one in own):
        log.warning("With a time limit the last step depends on the clock, so a rerun or a resume is not exact.")
    if isinstance(arguments.get("strategy"), dict):
        log.warning("With a strategy of your own, a resume is exact only if it has find_unused_parameters=true.")
    if arguments:
        with quiet_lightning():
            try:
                plain = {key: value for key, value in arguments.items() if not any(user_code.targets(value))}
                pl.Trainer(**{"accelerator": "cpu", "logger": False, **created(plain, Path())})
            except (TypeError, ValueError, MisconfigurationException) as error:
                raise LadleError(f"Lightning refuses the trainer's settings: {error}") from error


def _trainer(learner: "LightningLearner[TaskData]", folder: Path, loggers: Loggers, resumes: bool) -> pl.Trainer:
    settings, per_epoch, every = (
        learner.settings,
        learner.steps_per_epoch,
        learner.config["callbacks"]["scalars"]["every"],
    )
    chosen, placement = callbacks(learner, folder, loggers), placement_of_ranks(settings.device_type)
    given = created(settings.lightning, folder)
    placement["plugins"] += given.pop("plugins", [])
    if world.size() == 1:
        given.pop("strategy", None)
    if resumes:
        given.pop("num_sanity_val_steps", None)
    usual: Json = {
        "benchmark": settings.device_type == "cuda" and not given.get("deterministic"),
        "num_sanity_val_steps": 0,
        "enable_progress_bar": any(isinstance(one, pl.callbacks.ProgressBar) for one in chosen),
        "enable_model_summary": False,
        "enable_autolog_hparams": False,
    }
    return pl.Trainer(
        **usual | placement | given,
        accelerator=settings.device_type,
        precision=settings.lightning_precision,  # type: ignore[arg-type]
        max_steps=learner.total_steps,
        max_epochs=-(-learner.total_steps // per_epoch),
        # This stays below the run's length, or Lightning would not validate the last step.
        min_epochs=min(settings.min_epochs or 0, (learner.total_steps - 1) // per_epoch),
        limit_train_batches=per_epoch,
        val_check_interval=settings.val_steps(per_epoch),
        check_val_every_n_epoch=None,
        limit_val_batches=None if learner.data.has_validation else 0,
        log_every_n_steps=Interval.parse("callbacks.scalars.every", every).steps(per_epoch),
        callbacks=chosen,
        default_root_dir=folder,
        logger=False,  # The run's loggers are connected afterwards.
        enable_checkpointing=any(isinstance(one, pl.callbacks.Checkpoint) for one in chosen),
    )


def own_device(device_type: str) -> int | list[int]:
    """Return the Trainer's `devices` for this process alone. With a bare 1, every rank would take the first GPU."""
    return [torch.cuda.current_device()] if device_type == "cuda" else 1


def placement_of_ranks(device_type: str, package: ModuleType = pl, trusted: bool = False) -> Json:
    """Return the Trainer's arguments for this process's place among the ranks, and for its checkpoint files."""
    # The environment is always named, or Lightning would act on SLURM's variables by itself.
    files = adapted(CheckpointFiles(trusted), package, "plugins.CheckpointIO")
    environments = importlib.import_module(f"{package.__name__}.plugins.environments")
    if world.size() == 1:
        return {"devices": own_device(device_type), "plugins": [files, environments.LightningEnvironment()]}
    return {
        "devices": world.size() // world.nodes(),
        "num_nodes": world.nodes(),
        # A GAN's updates each leave half of the weights unused. This also keeps DDP from regrouping its buckets
        # after the first step, which would change the order of sums and so break exact resume.
        "strategy": package.strategies.DDPStrategy(find_unused_parameters=True),
        "plugins": [files, environments.TorchElasticEnvironment()],
    }


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """Silence Lightning, whose tips and warnings are about set-ups that Ladle has chosen on purpose."""
    loggers = [
        logging.getLogger(name)
        for name in ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")
    ]
    levels = [logger.level for logger in loggers]
    logging.getLogger("pytorch_lightning.callbacks").setLevel(logging.INFO)  # Those are the user's choice.
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(pytorch_)?lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class CheckpointFiles(CheckpointIO):
    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted

    def save_checkpoint(self, checkpoint: Checkpoint, path: str | Path, storage_options: object = None) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(
        self, path: str | Path, map_location: object = None, weights_only: bool | None = None
    ) -> Checkpoint:
        return read_checkpoint(Path(path), self.trusted)

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)
