"""Data with or without labels. A label that no training item has marks an anomaly."""

from ladle.core.datamodule import TaskDataModule
from ladle.data.dataset import Dataset
from ladle.tasks.autoencoder.scores import is_anomalous, normal_labels


class AutoencoderDataModule(TaskDataModule):
    takes_dense_targets = True

    def split(self, data: Dataset) -> Dataset:
        # They would raise the threshold, and favour the checkpoint that reconstructs anomalies best.
        anomalous = (data.splits == "val") & is_anomalous(data.labels, normal_labels(data))
        return super().split(data.without(anomalous, "in the validation split whose class is not trained on"))
