"""Data with or without labels. A label that no training item has marks an anomaly."""

from ladle.core.data import TaskData
from ladle.data import Codec, Images, Index, Target
from ladle.tasks.autoencoder.scores import is_anomalous, normal_labels
from ladle.tensors import Dataset


class AutoencoderData(TaskData):
    def infer_target(self, index: Index, codec: Codec) -> Target:
        if not index.target_images:
            return super().infer_target(index, codec)
        return Images.infer(index, codec, self.settings, self.settings.force_labels)

    def split(self, data: Dataset) -> Dataset:
        # They would raise the threshold, and favour the checkpoint that reconstructs anomalies best.
        anomalous = (data.splits == "val") & is_anomalous(data.labels, normal_labels(data))
        return super().split(data.without(anomalous, "in the validation split whose class is not trained on"))
