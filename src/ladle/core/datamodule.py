"""Serve a task's data as a LightningDataModule."""

import time

import pytorch_lightning as pl
import torch

from ladle.core.data import TaskData
from ladle.data import Array
from ladle.tensors.batches import Batch, OrderedBatches, TrainingBatches


class Loaders(pl.LightningDataModule):
    """Serve the batches of `data` to a Trainer, on its device and sliced for its rank."""

    def __init__(self, data: TaskData | None = None) -> None:
        super().__init__()
        self._data, self.seconds_gathering = data, 0.0

    @property
    def _served(self) -> TaskData:
        data = self._data or self
        assert isinstance(data, TaskData)
        if self.trainer:
            data.device = self.trainer.strategy.root_device
        return data

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def train_dataloader(self) -> TrainingBatches:
        trainer, data = self.trainer, self._served
        position = (lambda: trainer.global_step) if trainer else (lambda: 0)
        # The module has the last word, because its loss may need batches of a certain make.
        module = trainer and trainer.lightning_module
        stream = getattr(module, "main_stream", None) or data.main_stream
        extra = getattr(module, "extra_streams", data.extra_streams)
        most = trainer.limit_train_batches if trainer and isinstance(trainer.limit_train_batches, int) else None

        def gather(rows: Array) -> Batch:
            start = time.monotonic()
            batch = data.gather_for_fit(rows)
            self.seconds_gathering += time.monotonic() - start
            return batch

        return TrainingBatches(gather, stream, position, *self._place, data.expect, most, extra, data.hold)

    def val_dataloader(self) -> OrderedBatches:
        data, (rank, ranks) = self._served, self._place
        return OrderedBatches(data.gather_for_fit, data.by_place("val"), data.eval_size(ranks), rank, ranks)

    def test_dataloader(self) -> OrderedBatches:
        data, (rank, ranks) = self._served, self._place
        return OrderedBatches(data.gather, data.by_place("test"), data.eval_size(ranks), rank, ranks)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # It was gathered there.


class TaskDataModule(TaskData, Loaders):
    """Index, decode and split `source`, and serve it to a Trainer in batches of `input`, `target` and `index`.

    `source` is a path, the name of a data set, or data in memory. Further arguments are the keys of `data`.
    """
