"""Control the steps at which Lightning's loop starts and ends."""

import pytorch_lightning as pl

from ladle.callbacks.lightning_internals import fast_forward, steps_done
from ladle.checkpoints import Checkpoint
from ladle.errors import LadleError


class ExactResume(pl.Callback):
    """Start the loop at a checkpoint's step, or else at `first_step`, and have the last step validated.

    Lightning's own restart skips or repeats a validation or an epoch hook, depending on where it stopped. Ladle's
    batches follow from the step alone, so its loop state is dropped, and a fresh loop is wound on to that step.
    """

    def __init__(self, first_step: int = 0) -> None:
        self._step = first_step

    def on_load_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        self._step, checkpoint["loops"] = checkpoint["global_step"], None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        fast_forward(trainer, self._step)

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: object, *_: object) -> None:
        if trainer.global_step != steps_done(trainer):
            raise LadleError(
                "training_step has to call self.update(losses, batch) once for optimizer 0, where losses(batch) "
                "returns a dict with the `loss`. Only in recipe=lightning is it enough to return a loss."
            )
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # Lightning validates before it stops for this.
