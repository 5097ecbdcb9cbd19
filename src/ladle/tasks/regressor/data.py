"""Data whose labels are numbers."""

from ladle.core import SupervisedDataModule
from ladle.data import Codec, Index, Target, Values


class RegressorDataModule(SupervisedDataModule):
    def infer_target(self, index: Index, codec: Codec) -> Target:
        return Values.infer(index)
