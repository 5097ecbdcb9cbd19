"""Log a run's numbers to `metrics.csv` and to any dashboard."""

import json
import time
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.data import BType, extract_batch_size
from torch import Tensor

from ladle.callbacks import callback_of, is_fitting, is_last_step, step_values, validation_scores
from ladle.callbacks.learning_rate import LearningRate
from ladle.callbacks.ramps import Ramps
from ladle.checkpoints import Checkpoint
from ladle.interval import Interval
from ladle.loggers import Loggers
from ladle.loggers.history import History
from ladle.report import Chart
from ladle.report.curves import curves, logged_curves
from ladle.settings import defaults

DEFAULTS = defaults("callbacks/default")["scalars"]
WRITING_SHARE = 0.005  # At most this share of the time goes into rewriting the file, however short the epochs are.


class KeptHistory(pl.Callback):
    """Write the loggers' `History` to `metrics.csv` now and then, and keep it in each checkpoint."""

    def __init__(self, history: History) -> None:
        self.history, self._next_write = history, 0.0

    def charts(self, monitor: str) -> list[Chart]:
        return logged_curves(self.history.merged())

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if time.monotonic() >= self._next_write:
            self._write(trainer)

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        if time.monotonic() >= self._next_write:
            self._write(trainer)

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._write(trainer)

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        self._write(trainer)

    def _write(self, trainer: pl.Trainer) -> None:
        if trainer.is_global_zero:
            start = time.monotonic()
            self.history.write()
            self._next_write = start + (time.monotonic() - start) / WRITING_SHARE

    def state_dict(self) -> Checkpoint:
        return {"rows": json.dumps(self.history.rows)}  # It is one string, since a load is slow on many objects.

    def load_state_dict(self, state: Checkpoint) -> None:
        self.history.rows = json.loads(state["rows"])


class Scalars(KeptHistory):
    """Log a row when one is due: the means of what steps have returned since the last, and any validation."""

    def __init__(self, _loggers: Loggers | None = None, *, every: str = DEFAULTS["every"]) -> None:
        super().__init__(_loggers.history if _loggers else History(Path()))
        self._loggers, self.every = _loggers, Interval.parse("callbacks.scalars.every", every)
        self._sums: dict[str, tuple[Tensor, int]] = {}  # They stay on the device until a row is due.
        self._items = 0

    def charts(self, monitor: str) -> list[Chart]:
        return curves(self.history.merged(), monitor)

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.loggers = self._loggers or Loggers(Path(trainer.default_root_dir))
        self.history.folder = self.loggers.folder
        self._sums = {name: (total.to(module.device), count) for name, (total, count) in self._sums.items()}
        self._since, self._waited_before = _clocks(trainer)

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, batch: BType, _: int
    ) -> None:
        numbers = {name: one.to(module.device).float() for name, one in step_values(outputs).items() if one.ndim == 0}
        items = len(batch["target"]) if isinstance(batch, dict) and "target" in batch else extract_batch_size(batch)
        if trainer.world_size > 1 and numbers:  # Reduce on every step, so that saved sums hold for all ranks.
            numbers = _mean_over_ranks(trainer, numbers, items)
        for name, value in numbers.items():
            total, count = self._sums.get(name, (0, 0))
            self._sums[name] = total + value, count + 1
        self._items += items * trainer.world_size
        if is_last_step(trainer) or self.every.due(trainer.global_step, int(trainer.num_training_batches)):
            self._add_row(trainer, module)

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._sums:
            self._add_row(trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not is_fitting(trainer):
            return
        scores = {
            f"val/{name}": value for name, value in validation_scores(trainer).items() if isinstance(value, float)
        }
        self._send(trainer, scores)
        super().on_validation_end(trainer, module)
        self._since, self._waited_before = _clocks(trainer)  # Validation counts as neither training nor waiting.

    def _add_row(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        rate, ramps = callback_of(trainer, LearningRate), callback_of(trainer, Ramps)
        groups = [group for optimizer in trainer.optimizers for group in optimizer.param_groups] or [{"lr": 0.0}]
        row = {"epoch": trainer.global_step / trainer.num_training_batches, "lr": rate.lr if rate else groups[0]["lr"]}
        row |= {f"train/{name}": total.item() / count for name, (total, count) in self._sums.items()}
        row |= {f"lr/{group['name']}": group["lr"] for group in groups if "name" in group}
        row |= {f"ramp/{name}": value for name, value in (ramps.values if ramps else {}).items()}
        now, waited = _clocks(trainer)
        seconds = max(now - self._since, 1e-9)
        row["speed/items_per_second"] = self._items / seconds
        row["speed/data_wait_share"] = (waited - self._waited_before) / seconds
        self._sums, self._items, self._since, self._waited_before = {}, 0, now, waited
        self._send(trainer, row)

    def _send(self, trainer: pl.Trainer, values: dict[str, float]) -> None:
        self.history.add(trainer.global_step, values := self.loggers.named(values))
        if trainer.is_global_zero:
            self.loggers.send(lambda logger: logger.scalars(trainer.global_step, values))

    def state_dict(self) -> Checkpoint:
        return super().state_dict() | {"sums": self._sums}

    def load_state_dict(self, state: Checkpoint) -> None:
        super().load_state_dict(state)
        self._sums = state["sums"]


def _clocks(trainer: pl.Trainer) -> tuple[float, float]:
    """Return the time, and the seconds spent waiting for data so far."""
    return time.monotonic(), getattr(getattr(trainer, "datamodule", None), "seconds_gathering", 0.0)


def _mean_over_ranks(trainer: pl.Trainer, numbers: dict[str, Tensor], items: int) -> dict[str, Tensor]:
    """Weight each rank by its items, since a batch may not divide evenly. The one reduction stays on the device."""
    weighted = items * torch.nn.functional.pad(torch.stack(list(numbers.values())), (0, 1), value=1)
    totals = trainer.strategy.reduce(weighted, reduce_op="sum")
    return dict(zip(numbers, totals[:-1] / totals[-1], strict=True))
