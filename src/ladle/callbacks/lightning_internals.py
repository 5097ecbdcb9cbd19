"""Only this file uses Lightning's private loop state. `tests/core/test_lightning_internals.py` fails if it changes."""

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


def count_step(trainer: pl.Trainer) -> None:
    """Raise `global_step` with no optimizer's help."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()


def dump_checkpoint(trainer: pl.Trainer) -> Json:
    """Return what `save_checkpoint` would write. Every rank has to call this."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)
