"""Only this file uses Lightning's private loop state. `tests/core/test_lightning_internals.py` fails if it changes."""

from operator import attrgetter

import pytorch_lightning as pl

from ladle.files import Json


def fast_forward(trainer: pl.Trainer, step: int) -> None:
    """Put a fresh loop where it would be after so many steps."""
    loop = trainer.fit_loop
    loop.epoch_loop.manual_optimization.optim_step_progress.total.completed = step
    loop.epoch_loop._batches_that_stepped = step  # Lightning decides by this count when to log.
    loop.epoch_loop.batch_progress.increment_by(step)
    for tracker in (loop.epoch_progress.total, loop.epoch_progress.current):
        tracker.increment_by(step // int(trainer.num_training_batches))


def steps_done(trainer: pl.Trainer) -> int:
    """Return the number of training batches so far. Unlike `global_step`, it does not depend on the optimizers."""
    return trainer.fit_loop.epoch_loop.batch_progress.total.processed  # type: ignore[attr-defined]


def restore_progress(trainer: pl.Trainer, saved: Json) -> None:
    """Give the loop the counters of a checkpoint, without the restart by which Lightning would skip or repeat hooks."""
    loop = trainer.fit_loop
    for name in (name for name in saved if name.endswith("progress")):
        attrgetter(name)(loop).load_state_dict(saved[name])
    loop.epoch_loop.on_load_checkpoint(saved["epoch_loop.state_dict"])
    batches = loop.epoch_loop.batch_progress  # It has counted a batch that was fetched and not yet trained on.
    batches.total.ready, batches.current.ready = batches.total.completed, batches.current.completed
    batches.is_last_batch = False


def running_sums(trainer: pl.Trainer) -> Json:
    """Return what adds up each number that a training step logs for the whole epoch, by its key."""
    logged = trainer.fit_loop.epoch_loop._results.items()
    return {key: one for key, one in logged if one.is_tensor and one.meta.on_epoch and not one.has_reset}


def count_step(trainer: pl.Trainer) -> None:
    """Raise `global_step` with no optimizer's help."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()


def dump_checkpoint(trainer: pl.Trainer) -> Json:
    """Return what `save_checkpoint` would write. Every rank has to call this."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)
