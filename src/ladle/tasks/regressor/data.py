"""Data whose labels are numbers."""

from ladle.core.supervised.data import SupervisedData
from ladle.data import Codec, Index, Target, Values
from ladle.tasks.regressor.results import ValueScorer


class RegressorData(SupervisedData):
    def infer_target(self, index: Index, codec: Codec) -> Target:
        return Values.infer(index)

    @property
    def scorer(self) -> ValueScorer:
        return ValueScorer(self.dataset)
