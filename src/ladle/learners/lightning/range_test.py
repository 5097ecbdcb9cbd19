"""`optim.lr=auto`: Smith's range test. A spare copy of the net trains at a rising rate, until its loss blows up."""

import math
from collections.abc import Callable

import pytorch_lightning as pl

from ladle.callbacks import step_values
from ladle.console import log, muted
from ladle.core.data import TaskData
from ladle.errors import LadleError
from ladle.files import Json
from ladle.learners.lightning import LightningLearner
from ladle.learners.lightning.bare import fit_bare

LOWEST, HIGHEST, STEPS = 1e-6, 10.0, 100
RISE = (HIGHEST / LOWEST) ** (1 / STEPS)
SMOOTHING = 0.8
BLOWN_UP = 4  # The test stops once the loss is this many times the first.
MARGIN = 10  # The least loss comes just before training breaks down, so the rate is this many times lower.


class Recorder(pl.Callback):
    def __init__(self) -> None:
        self.rates, self.losses, self._average = list[float](), list[float](), 0.0

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, *_: object) -> None:
        self._average = SMOOTHING * self._average + (1 - SMOOTHING) * step_values(outputs)["loss"].item()
        loss = self._average / (1 - SMOOTHING**trainer.global_step)
        if not math.isfinite(loss) or (self.losses and loss > BLOWN_UP * abs(self.losses[0])):
            trainer.should_stop = True
        else:
            self.rates.append(LOWEST * RISE ** (trainer.global_step - 1))
            self.losses.append(loss)


def range_test(config: Json, learner_of: Callable[[Json], LightningLearner[TaskData]]) -> Json:
    """Return the `lr` to use, with the `rates` that were tried and their `losses`. `learner_of` builds a spare net."""
    groups = {name: group | {"lr": None} for name, group in (config["optim"].get("groups") or {}).items()}
    rising = {"name": "own", "interval": "step", "_target_": "torch.optim.lr_scheduler.ExponentialLR", "gamma": RISE}
    with muted():
        spare = learner_of(config | {"optim": config["optim"] | {"lr": LOWEST, "groups": groups}, "schedule": rising})
    if config["members"] or isinstance(spare.module.configure_optimizers(), list):
        raise LadleError(
            "optim.lr=auto needs one loss that falls, which a GAN or a plan lacks. Sweep optim.lr with -m."
        )
    fit_bare(spare, STEPS, [recorder := Recorder()])
    if not recorder.losses:
        raise LadleError("optim.lr=auto found no rate: the loss is NaN or infinite from the first step.")
    best = recorder.rates[recorder.losses.index(min(recorder.losses))]
    rate = float(f"{best / MARGIN:.2g}")
    log.info(f"In a range test the loss is least at a rate of {best:.2g}, so optim.lr is {rate:g}.")
    return {"lr": rate, "rates": recorder.rates, "losses": recorder.losses}
