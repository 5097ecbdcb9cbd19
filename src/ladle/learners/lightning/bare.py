"""Train a spare net in this process alone, with no validation, checkpoints or logs."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor

from ladle.console import muted
from ladle.core.data import TaskData
from ladle.core.module import TaskModule
from ladle.core.supervised.data import SupervisedData
from ladle.data import Array
from ladle.data.splits.folds import seen_and_held
from ladle.distributed import signals
from ladle.files import Json
from ladle.inference import Chunker, pass_size
from ladle.learners.lightning import LightningLearner
from ladle.learners.lightning.trainer import loaders_of, own_device, quiet_lightning
from ladle.nets.heads import HeadedNet

SHARE_OF_LEAST_STEPS = 1 / 4  # A fold of a trial gets at least this share of `trainer.min_steps`.
WARM_UP_STEPS = 2


class StopsOnSignals(pl.Callback):
    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        signals.install(signals.stop_now)  # This replaces Lightning's handler, which would exit with 0.


def fit_bare(spare: LightningLearner[TaskData], steps: int, callbacks: Sequence[pl.Callback] = ()) -> None:
    spare.module.is_in_a_run = False
    with muted(), quiet_lightning(), signals.handled(), torch.enable_grad():
        pl.Trainer(
            accelerator=spare.settings.device_type,
            devices=own_device(spare.settings.device_type),
            precision=spare.settings.lightning_precision,  # type: ignore[arg-type]
            plugins=[LightningEnvironment()],
            max_steps=steps,
            limit_val_batches=0,
            callbacks=[spare.ramps, StopsOnSignals(), *callbacks],
            barebones=True,
        ).fit(spare.module, datamodule=loaders_of(spare.data))


def cross_validate(
    kind: type[TaskModule], config: Json, data: SupervisedData, folds: Array
) -> tuple[Tensor, HeadedNet]:
    """Train a net for each fold, for the recipe's epochs. Return the held-out rows' outputs, and the last net."""
    rows, outputs = data.dataset.rows("train"), []
    for _, held in seen_and_held(folds):
        splits = np.where(np.isin(np.arange(len(data.dataset.index)), rows[held]), "val", data.dataset.splits)
        spare = LightningLearner(kind, config, own := data.with_dataset(replace(data.dataset, splits=splits)))
        fit_bare(spare, max(spare.total_steps, math.ceil(SHARE_OF_LEAST_STEPS * spare.settings.min_steps)))
        net = cast(HeadedNet, spare.net)
        apply = Chunker(device := torch.device(spare.settings.device_type), pass_size(own.spec.codec, device))
        outputs.append(own.outputs_of(net.to(device).eval(), apply, rows[held]))
    order = np.concatenate([held for _, held in seen_and_held(folds)]).argsort()
    return torch.cat(outputs)[order], net


class Stopwatch(pl.Callback):
    """Note when each step ends, and stop after some seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.ends = seconds, list[float]()

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        if module.device.type == "cuda":
            torch.cuda.synchronize(module.device)
        self.ends.append(time.monotonic())
        timed = self.ends[WARM_UP_STEPS - 1 :]
        trainer.should_stop = len(timed) > 1 and timed[-1] - timed[0] >= self.seconds


def seconds_per_step(spare: LightningLearner[TaskData], seconds: float) -> float:
    """Train for about so many seconds, and return how long a step takes."""
    fit_bare(spare, max(spare.total_steps, WARM_UP_STEPS + 1), [stopwatch := Stopwatch(seconds)])
    return float(np.diff(stopwatch.ends[WARM_UP_STEPS - 1 :]).mean())
