"""A GAN trains on data with or without labels."""

from ladle.console import log
from ladle.core.data import TaskData
from ladle.data import Classes
from ladle.tensors import Dataset


class GanData(TaskData):
    """The spec's classes are those that can be generated: none, unless every training item has one."""

    def split(self, data: Dataset) -> Dataset:
        trained = set(data.labels[data.trainable].tolist())
        if "" in trained and len(trained) > 1:
            log.warning("Only some training items have a label, so the GAN uses none.")
        classes = () if "" in trained else tuple(name for name in data.spec.classes if name in trained)
        return super().split(data.with_target(Classes(classes, data.index.integer_labels)))
