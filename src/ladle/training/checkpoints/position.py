"""Where Lightning's loop starts and ends."""

import pytorch_lightning as pl

from ladle.core import Checkpoint, Losses, TaskModule
from ladle.core.lightning_internals import fast_forward


class Position(pl.Callback):
    """Starts the loop at a checkpoint's step, and has the last step validated.

    Lightning's own restart skips or repeats a validation or an epoch hook, depending on where it stopped. Ladle's
    batches follow from the step alone, so its loop state is dropped, and a fresh loop is wound on to that step.
    """

    def __init__(self) -> None:
        self._step = 0

    def on_load_checkpoint(self, trainer: pl.Trainer, module: TaskModule, checkpoint: Checkpoint) -> None:
        self._step, checkpoint["loops"] = checkpoint["global_step"], None
        checkpoint["state_dict"] |= module.frozen_weights()  # For the user's callbacks, which may load it too.

    def on_train_start(self, trainer: pl.Trainer, module: TaskModule) -> None:
        fast_forward(trainer, self._step)

    def on_train_batch_end(self, trainer: pl.Trainer, module: TaskModule, outputs: Losses, *_: object) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # Lightning validates before it stops for this.
