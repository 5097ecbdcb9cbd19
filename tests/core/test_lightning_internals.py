"""If one of these fails, Lightning has changed the private state that `ladle.callbacks.lightning_internals` sets."""

import inspect

import pytest
import pytorch_lightning as pl
import torch

from ladle.callbacks.lightning_internals import count_step, fast_forward
from ladle.config.overrides import LIGHTNING_KEYS
from ladle.settings import defaults


@pytest.mark.filterwarnings("ignore")
def test_a_loop_can_be_wound_on_and_can_count_steps():
    seen = []

    class Counter(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.automatic_optimization = False

        def configure_optimizers(self):
            return None

        def on_train_start(self):
            fast_forward(self.trainer, 7)

        def training_step(self, batch):
            seen.append((self.global_step, self.current_epoch, self.trainer.fit_loop.epoch_loop._batches_that_stepped))
            count_step(self.trainer)

    pl.Trainer(max_steps=9, barebones=True, accelerator="cpu").fit(Counter(), torch.zeros(3))
    assert seen == [(7, 2, 7), (8, 2, 8)]


def test_every_argument_of_the_trainer_is_known():
    assert set(inspect.signature(pl.Trainer).parameters) <= {*LIGHTNING_KEYS, *defaults("trainer/auto")}
