"""`optim.lr=auto`: Smith's range test. A spare copy of the net trains at a rising rate, until its loss blows up."""

import math
from dataclasses import replace

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from ladle.config.overrides import Config
from ladle.console import log, muted
from ladle.core import Losses, TaskModule
from ladle.errors import LadleError
from ladle.files import Json
from ladle.report import Chart, Series
from ladle.training.distributed import signals
from ladle.training.run.fit import quiet_lightning
from ladle.training.run.setup.job import Job
from ladle.training.run.setup.modules import build_module

LOWEST, HIGHEST, STEPS = 1e-6, 10.0, 100
SMOOTHING = 0.8
BLOWN_UP = 4  # Times the first loss.
MARGIN = 10  # The least loss comes just before training breaks down, so the rate is this many times lower.


class Recorder(pl.Callback):
    def __init__(self) -> None:
        self.rates, self.losses, self._average = list[float](), list[float](), 0.0

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        signals.install(signals.stop_now)  # In place of Lightning's handler, which would exit with 0.

    def on_train_batch_end(self, trainer: pl.Trainer, module: TaskModule, outputs: Losses, *_: object) -> None:  # type: ignore[override]
        self._average = SMOOTHING * self._average + (1 - SMOOTHING) * outputs["loss"].item()
        loss = self._average / (1 - SMOOTHING**trainer.global_step)
        if not math.isfinite(loss) or (self.losses and loss > BLOWN_UP * abs(self.losses[0])):
            trainer.should_stop = True
        else:
            self.rates.append(module.lr)
            self.losses.append(loss)


def with_rate_found(job: Job) -> Job:
    if job.config["optim"].get("lr") != "auto":
        return job
    if not job.total_steps:
        return _at_rate(job, LOWEST, None)
    if job.config["members"] or isinstance(job.module.configure_optimizers(), list):
        raise LadleError(
            "optim.lr=auto needs one loss that falls, which a GAN or a plan lacks. Sweep optim.lr with -m."
        )
    recorder = _record(job)
    if not recorder.losses:
        raise LadleError("optim.lr=auto found no rate: the loss is NaN or infinite from the first step.")
    best = recorder.rates[recorder.losses.index(min(recorder.losses))]
    rate = float(f"{best / MARGIN:.2g}")
    log.info(f"In a range test the loss is least at a rate of {best:.2g}, so optim.lr is {rate:g}.")
    return _at_rate(job, rate, {"lr": rate, "rates": recorder.rates, "losses": recorder.losses})


def _record(job: Job) -> Recorder:
    optim, settings, recorder = job.config["optim"], job.trainer, Recorder()
    groups = {name: group | {"lr": None} for name, group in (optim.get("groups") or {}).items()}
    rising = {"_target_": "torch.optim.lr_scheduler.ExponentialLR", "gamma": (HIGHEST / LOWEST) ** (1 / STEPS)}
    changes: Config = {
        "optim": optim | {"lr": LOWEST, "groups": groups},
        "schedule": {"name": "own", "interval": "step", **rising},
    }
    with muted(), quiet_lightning(), signals.handled(), torch.enable_grad():
        pl.Trainer(
            accelerator=settings.device_type,
            devices=1,
            precision=settings.lightning_precision,  # type: ignore[arg-type]
            plugins=[LightningEnvironment()],
            max_steps=STEPS,
            limit_val_batches=0,
            callbacks=[recorder],
            barebones=True,
        ).fit(build_module(job.config | changes, job.data, job.parents, trust_code=True), datamodule=job.data)
    return recorder


def _at_rate(job: Job, rate: float, found: Json | None) -> Job:
    config = job.config | {"optim": job.config["optim"] | {"lr": rate}}
    with muted():
        module = build_module(config, job.data, job.parents, trust_code=True)
    return replace(job, config=config, module=module, range_test=found)


def range_chart(found: Json) -> Chart:
    exponents, losses = [math.log10(rate) for rate in found["rates"]], found["losses"]
    picked = Series(f"optim.lr={found['lr']:g}", [math.log10(found["lr"])] * 2, [min(losses), max(losses)], "guide")
    axes = "log10 of the learning rate", "smoothed loss"
    return Chart("range_test", "The range test", axes, [Series("loss", exponents, losses), picked])
