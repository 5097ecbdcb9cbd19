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

from ladle.config.overrides import Config
from ladle.console import muted
from ladle.process import environment, keep_freed_memory
from ladle.training.checkpoints.files import CheckpointFiles
from ladle.training.checkpoints.position import Position
from ladle.training.distributed import signals, world
from ladle.training.run.job import Job, callbacks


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
    with _quiet_lightning(), muted(not world.is_rank_zero()), signals.handled(), torch.enable_grad(), without_nvml:
        trainer = pl.Trainer(
            accelerator=settings.device_type,
            **_placement(),
            precision=settings.lightning_precision,  # type: ignore[arg-type]
            benchmark=settings.device_type == "cuda",
            max_steps=job.total_steps,
            max_epochs=-1,
            val_check_interval=settings.val_steps(job.module.train_sampler.steps_per_epoch),
            check_val_every_n_epoch=None,
            limit_val_batches=None if job.data.has_validation else 0,
            num_sanity_val_steps=0,
            callbacks=[Position(), *callbacks(job.config, job.loggers)],
            default_root_dir=job.folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            enable_autolog_hparams=False,
        )
        trainer.fit(job.module, datamodule=job.data, ckpt_path=checkpoint, weights_only=True)


def _placement() -> Config:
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
def _quiet_lightning() -> Iterator[None]:
    """Its tips and warnings are about set-ups that Ladle has chosen on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
