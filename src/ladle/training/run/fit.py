"""One rank's training loop."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from ladle import user_code
from ladle.config.overrides import Config
from ladle.console import log, muted, nearby
from ladle.core import Interval, Loggers
from ladle.errors import LadleError, RunFailed
from ladle.process import environment, keep_freed_memory
from ladle.training.checkpoints.files import CheckpointFiles
from ladle.training.checkpoints.position import Position
from ladle.training.distributed import signals, world
from ladle.training.lightning_arguments import created
from ladle.training.run.setup.callbacks import callbacks
from ladle.training.run.setup.job import Job


def fit(job: Job, checkpoint: Path | None) -> None:
    settings = job.trainer
    keep_freed_memory()
    if settings.compile:
        for part in job.module.compilable():
            part.compile()  # In place, so the weights keep their names.
    job.open_loggers()
    world.all_reduce_max(0)  # Wait for ranks that are still decoding.
    # Lightning turns this on for the sake of fork, which Ladle does not use. It costs each optimizer step a `dlopen`.
    without_nvml = environment({"PYTORCH_NVML_BASED_CUDA_CHECK": "0"})
    with quiet_lightning(), muted(not world.is_rank_zero()), signals.handled(), torch.enable_grad(), without_nvml:
        trainer = _trainer(job, resumes=checkpoint is not None)
        job.loggers.attach(trainer)
        try:
            trainer.fit(job.module, datamodule=job.data, ckpt_path=checkpoint, weights_only=True)
        except MisconfigurationException as error:
            raise LadleError(f"Lightning refuses this: {error}") from error
        if "profiler" in settings.lightning:
            log.info(f"The profile is in {nearby(job.folder)}")


@contextlib.contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise RunFailed("Out of memory. Raise optim.accumulate, or lower data.batch_size.") from error


def check_trainer(job: Job) -> None:
    """Before anything is written: refuse what Lightning would, and say what costs the exact resume."""
    arguments, own = job.trainer.lightning, callbacks(job.config, Loggers(Path()))
    if (
        arguments.get("sync_batchnorm")
        and job.trainer.device_type != "cuda"
        and max(world.size(), job.trainer.processes) > 1
    ):
        raise LadleError("trainer.sync_batchnorm cannot be used: PyTorch has it only for NVIDIA GPUs.")
    nodes = world.size() // world.local_size() if world.size() > 1 else 1
    if job.trainer.num_nodes not in (None, nodes):
        raise LadleError(
            f"trainer.num_nodes={job.trainer.num_nodes}, but this job runs on {nodes}. "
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


def _trainer(job: Job, resumes: bool) -> pl.Trainer:
    settings, per_epoch, every = job.trainer, job.steps_per_epoch, job.config["callbacks"]["scalars"]["every"]
    chosen, placement = callbacks(job.config, job.loggers), placement_of_ranks()
    given = created(settings.lightning, job.folder)
    placement["plugins"] += given.pop("plugins", [])
    if world.size() == 1:
        given.pop("strategy", None)
    if resumes or job.config["members"]:  # At step 0, no member has started.
        given.pop("num_sanity_val_steps", None)
    usual: Config = {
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
        max_steps=job.total_steps,
        max_epochs=-(-job.total_steps // per_epoch),
        # Below the run's length, or Lightning would not validate the last step.
        min_epochs=min(settings.min_epochs or 0, (job.total_steps - 1) // per_epoch),
        limit_train_batches=per_epoch,
        val_check_interval=settings.val_steps(per_epoch),
        check_val_every_n_epoch=None,
        limit_val_batches=None if job.data.has_validation else 0,
        log_every_n_steps=Interval.parse("callbacks.scalars.every", every).steps(per_epoch),
        callbacks=[Position(), *chosen],
        default_root_dir=job.folder,
        logger=job.loggers.for_lightning,
        enable_checkpointing=any(isinstance(one, pl.callbacks.Checkpoint) for one in chosen),
    )


def placement_of_ranks() -> Config:
    # The environment is always named, or Lightning would act on SLURM's variables by itself.
    if world.size() == 1:
        return {"devices": 1, "plugins": [CheckpointFiles(), LightningEnvironment()]}
    return {
        "devices": world.local_size(),
        "num_nodes": world.size() // world.local_size(),
        # A GAN's updates each leave half of the weights unused. This also keeps DDP from regrouping its buckets
        # after the first step, which would change the order of sums and so break exact resume.
        "strategy": DDPStrategy(find_unused_parameters=True),
        "plugins": [CheckpointFiles(), TorchElasticEnvironment()],
    }


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """Its tips and warnings are about set-ups that Ladle has chosen on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    logging.getLogger("pytorch_lightning.callbacks").setLevel(logging.INFO)  # Those are the user's choice.
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
