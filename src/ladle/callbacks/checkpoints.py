"""Decide when checkpoints are written, and when a run stops for a signal."""

import contextlib
import shutil
import time
from pathlib import Path
from typing import Literal

import pytorch_lightning as pl

from ladle.callbacks import epoch_length, steps_done
from ladle.callbacks.best_score import BestScore
from ladle.callbacks.lightning_internals import dump_checkpoint
from ladle.checkpoints import AUTO, AUTO_INTERVAL, Checkpoint, copied, how_often, numbered, step_of, write_checkpoint
from ladle.distributed import signals, world
from ladle.errors import RunFailed, Stopped
from ladle.files import FORMAT, writing
from ladle.interval import Interval
from ladle.nets.encoders import frozen_weights
from ladle.settings import Whole


class Checkpoints(pl.Callback):
    """Save only between steps: just before one starts, and at the end.

    By then the step before is over with all that follows from it (validation, the plateau factor, the end of the
    epoch), so a resume has nothing to redo and nothing to skip.

    With `every` as auto, only the clock, a signal and the end make it write. A best step waits in memory until then.
    """

    def __init__(self, run: Path, best: BestScore, *, every: str, keep: Whole | Literal["all"]) -> None:
        self.folder, self.best, self.keep = run / "checkpoints", best, keep
        self._seconds_before, self._start = 0.0, time.monotonic()
        every = how_often(every, keep)
        self.is_auto = every == AUTO
        self.every = AUTO_INTERVAL if self.is_auto else Interval.parse("callbacks.checkpoint.every", every, clock=True)
        self._best: Checkpoint | None = None
        self._signal = signals.Deferred()
        self._saved_step, self._saved_at, self._validated = 0, time.monotonic(), False

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        # This has to wait until Lightning has put in its own SIGTERM handler, which can deadlock under DDP.
        signals.install(self._signal)
        self._start = time.monotonic()
        self._saved_step, self._saved_at = steps_done(trainer), time.monotonic()

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._validated = not trainer.sanity_checking

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        checkpoint.update(format=FORMAT, world_size=trainer.world_size)
        frozen = frozen_weights(module)  # A user's callback may have put an average in place of the module's weights.
        checkpoint["state_dict"] = {key: value for key, value in checkpoint["state_dict"].items() if key not in frozen}

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        self._between_steps(trainer, module)

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._between_steps(trainer, module, is_end=True)
        signals.install(signals.stop_now)  # Nothing is left to save.
        (stop,) = world.all_reduce_max(self._signal.pending)  # A signal may have come during the last save.
        if stop:
            raise Stopped(stop)

    def _between_steps(self, trainer: pl.Trainer, module: pl.LightningModule, is_end: bool = False) -> None:
        step, per_epoch = steps_done(trainer), epoch_length(trainer)
        due = trainer.is_global_zero and self.every.due(step, per_epoch, time.monotonic() - self._saved_at)
        stop, is_due = world.all_reduce_max(self._signal.pending, due)
        is_best = self._is_best(step)
        if self.is_auto:
            must_save = is_numbered = stop or is_due or is_end
        else:
            epoch_ended = step % per_epoch == 0 and self.every.unit != "epoch"
            must_save = stop or is_due or is_end or epoch_ended or self._validated
            is_numbered = epoch_ended if self.every.by_clock else is_due
        if step > self._saved_step and must_save:
            names = ["best"] if is_best else []
            if self.keep and is_numbered:
                names.append(f"step-{step:06}")
            self._save(trainer, [*names, "last"])
        elif is_best:
            self._best = copied(dump_checkpoint(trainer))
        self._validated = False
        if stop:
            raise Stopped(self._signal.pending or stop)  # Another signal may have come during the save.

    def _is_best(self, step: int) -> bool:
        return self.best.standing.best_step == step > self._saved_step

    def _save(self, trainer: pl.Trainer, names: list[str]) -> None:
        """Save a checkpoint under each name. `last` comes last, so the best step that it records is on disk."""
        first, *copies = (self.folder / f"{name}.ckpt" for name in names)
        if self._best is not None and "best" not in names and trainer.is_global_zero:
            write_checkpoint(self._best, self.folder / "best.ckpt")
        trainer.save_checkpoint(first, weights_only=False)
        self._saved_step, self._saved_at, self._best = steps_done(trainer), time.monotonic(), None
        if not trainer.is_global_zero:
            return
        for path in copies:
            with first.open("rb") as source, writing(path) as file:
                shutil.copyfileobj(source, file)
        if self.keep != "all":
            so_far = [path for path in numbered(self.folder) if step_of(path) <= steps_done(trainer)]
            for path in so_far[: max(0, len(so_far) - self.keep)]:
                path.unlink()

    def state_dict(self) -> Checkpoint:
        """Return the time spent in training, which adds up over resumes."""
        return {"seconds": self._seconds_before + time.monotonic() - self._start}

    def load_state_dict(self, state: Checkpoint) -> None:
        self._seconds_before = state["seconds"]

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        # Bypass the Trainer, which would wait for ranks that may be gone. Any rank's weights will do.
        if not isinstance(exception, Stopped | RunFailed):
            with contextlib.suppress(Exception):  # The first error is the one to report.
                weights = {"format": FORMAT, "global_step": trainer.global_step, "state_dict": module.state_dict()}
                write_checkpoint(weights, self.folder / "crash.ckpt")


class CheckpointsAsScored(Checkpoints):
    """Copy the best step as soon as it is scored, since a user's hooks may change the module before the next one."""

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        super().on_validation_end(trainer, module)
        self._copy_if_best(trainer)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not trainer.enable_validation:
            self._copy_if_best(trainer)

    def _copy_if_best(self, trainer: pl.Trainer) -> None:
        if super()._is_best(steps_done(trainer)):
            self._best = copied(dump_checkpoint(trainer))

    def _is_best(self, step: int) -> bool:
        return False
