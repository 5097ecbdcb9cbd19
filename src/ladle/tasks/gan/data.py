"""Data with or without labels."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ladle.console import log
from ladle.core import TaskDataModule
from ladle.data import Batch, Classes, Dataset, Sampler


class GanDataModule(TaskDataModule):
    """The spec's classes are those that can be generated: none, unless every training item has one."""

    def split(self, data: Dataset) -> Dataset:
        trained = set(data.labels[data.trainable].tolist())
        if "" in trained and len(trained) > 1:
            log.warning("Only some training items have a label, so the GAN uses none.")
        classes = () if "" in trained else tuple(name for name in data.spec.classes if name in trained)
        return super().split(data.with_target(Classes(classes, data.index.integer_labels)))

    def critic_batch(self, turn: int) -> Batch:
        """Other real items than the step's own, for each further update of the critic."""
        seed = int(np.random.SeedSequence([self.seed, turn]).generate_state(1)[0])
        sampler = self._critic_samplers.setdefault(turn, Sampler(self.sampler.rows, self.sampler.batch_size, seed))
        return next(iter(replace(self.train_dataloader(), sampler=sampler, expect=None)))

    @cached_property
    def _critic_samplers(self) -> dict[int, Sampler]:
        return {}
