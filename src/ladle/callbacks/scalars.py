"""The history of a run's numbers, in `metrics.csv`."""

import json
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from ladle.core.interval import Interval
from ladle.files import write_csv


class Scalars(pl.Callback):
    """One row for each logged step: the means of what the steps since the last row returned, and any validation.

    The history is part of each checkpoint, so a resumed run's file has no gap and no repeat.
    """

    def __init__(self, folder: Path, *, every: str = "50 steps") -> None:
        self.path, self.every = folder / "metrics.csv", Interval.parse("callbacks.scalars.every", every)
        self.rows: list[dict[str, float]] = []
        self._sums: dict[str, tuple[Tensor, int]] = {}  # They stay on the device until a row is due.

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._sums = {name: (total.to(module.device), count) for name, (total, count) in self._sums.items()}

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        for name, value in outputs.items():
            total, count = self._sums.get(name, (0, 0))
            self._sums[name] = total + value.float(), count + 1
        if self.every.due(trainer.global_step, int(trainer.num_training_batches)):
            self._row(trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        scores = {f"val/{name}": value for name, value in module.standing.latest.items() if isinstance(value, float)}
        self._row(trainer, module).update(scores)
        self._write(trainer)

    def on_save_checkpoint(self, trainer: pl.Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        self._write(trainer)

    def _row(self, trainer: pl.Trainer, module: Any) -> dict[str, float]:
        step = trainer.global_step
        if not self.rows or self.rows[-1]["step"] != step:
            means = {f"train/{name}": total.item() / count for name, (total, count) in self._sums.items()}
            self.rows.append({"step": step, "epoch": step / trainer.num_training_batches, "lr": module.lr, **means})
            self._sums = {}
        return self.rows[-1]

    def _write(self, trainer: pl.Trainer) -> None:
        if trainer.is_global_zero and self.rows:
            names = list(dict.fromkeys(name for row in self.rows for name in row))
            write_csv(self.path, names, ([row.get(name, "") for name in names] for row in self.rows))

    def state_dict(self) -> dict[str, Any]:
        return {"rows": json.dumps(self.rows), "sums": self._sums}  # A weights-only load is slow on many objects.

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self._sums = json.loads(state["rows"]), state["sums"]
