"""Data with or without labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from ladle.console import log
from ladle.core.datamodule import TaskDataModule
from ladle.data.dataset import Dataset
from ladle.data.streams.batches import Batch
from ladle.data.streams.samplers import Sampler


class GanDataModule(TaskDataModule):
    """The spec's classes are those that can be generated: none, unless every training item has one."""

    def __init__(self, source: Any = None, seed: int = 0, **settings: Any) -> None:
        super().__init__(source, seed, **settings)
        self._critic_samplers: dict[int, Sampler] = {}

    def split(self, data: Dataset) -> Dataset:
        trained = set(data.labels[data.trainable].tolist())
        if "" in trained and len(trained) > 1:
            log.warning("Only some training items have a label, so the GAN uses none.")
        classes = () if "" in trained else tuple(name for name in data.spec.classes if name in trained)
        return super().split(replace(data, spec=replace(data.spec, classes=classes)))

    def critic_batch(self, turn: int) -> Batch:
        """Other real items than the step's own, for each further update of the critic."""
        if turn not in self._critic_samplers:
            seed = int(np.random.SeedSequence([self.seed, turn]).generate_state(1)[0])
            self._critic_samplers[turn] = Sampler(self.sampler.rows, self.sampler.batch_size, seed)
        return next(iter(replace(self.train_dataloader(), sampler=self._critic_samplers[turn], expect=None)))
