"""What the tasks that predict a label share."""

from abc import abstractmethod

from torch import Tensor

from ladle.core.datamodule import TaskDataModule
from ladle.core.module import Losses, TaskModule
from ladle.data import Batch, Dataset, LabelTarget
from ladle.errors import LadleError
from ladle.nets.heads import HeadedNet

NGRAM_SAMPLE = 50_000


class SupervisedDataModule(TaskDataModule):
    takes_text = True

    def split(self, data: Dataset) -> Dataset:
        target = data.spec.target
        assert isinstance(target, LabelTarget)
        if not target.names:
            raise LadleError(f"{data.index.origin} has no labels. {data.index.how_to_label}")
        return super().split(data.without(~target.is_labelled(data.targets), "with no label"))


class SupervisedModule(TaskModule):
    net: HeadedNet

    @abstractmethod
    def losses(self, batch: Batch) -> Losses: ...

    def on_attach(self) -> None:
        if self.net.ngrams is not None and not self.net.ngrams.is_fitted:
            self.net.ngrams.fit(self.data.dataset.chunks(self.data.dataset.sample("train", NGRAM_SAMPLE)))

    def on_fit_start(self) -> None:
        self.use_cached_features(self.net.encoder)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.net(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        return self.update(self.losses, batch)

    def outputs(self, batch: Batch) -> Batch:
        if "features" in batch:
            return {"output": self.net.from_features(batch["features"], batch.get("input"))}
        return {"output": self.net(batch["input"])}
