"""What the models that predict a label share."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from ladle.errors import LadleError, listed
from ladle.inference.engine import Function
from ladle.inference.export.graphs import Graph
from ladle.inference.export.quick import quick_graph
from ladle.inference.model import Model, Scores
from ladle.nets.heads import HeadedNet
from ladle.runtime.labels import LabelPredictor
from ladle.tensors import Dataset


class SupervisedModel(LabelPredictor, Model):
    verbs = ("predict", "embed", "eval", "export")
    net: HeadedNet

    @abstractmethod
    def scores_from(self, outputs: Tensor, truth: Tensor, weights: Tensor) -> Scores: ...

    def quick_graph(self) -> bytes | None:
        return None if self.has_user_code else quick_graph(self.net, self.codec, self.device)

    def functions(self) -> dict[str, Function]:
        return super().functions() | {"outputs": self.net, "outputs_and_features": self._outputs_and_features}

    def _outputs_and_features(self, batch: Tensor) -> Tensor:
        return torch.cat([self.net.from_features(features := self.net.embed(batch), batch), features], dim=1)

    def graphs_of(self, functions: Sequence[str]) -> dict[str, Graph]:
        """One graph gives them all, so that a bundle holds the weights once."""

        def all_three(batch: Tensor) -> dict[str, Tensor]:
            both, count = self._outputs_and_features(batch), len(self.target.names)
            return {"outputs": both[:, :count], "embed": both[:, count:], "outputs_and_features": both}

        return {"net": Graph(all_three)}

    def engine_scores(self, data: Dataset, split: str) -> Scores:
        return self.scores(data, split)

    def scores(self, data: Dataset, split: str) -> Scores:
        if split not in data.splits and (data.splits == "train").any():
            raise LadleError("The model trained on all of these items. Its run's results have their score out of fold.")
        found = {
            name for label in set(data.labels[data.rows(split)].tolist()) for name in self.target.classes_in(label)
        }
        if unknown := sorted(found - set(self.classes)):
            raise LadleError(f"The model does not know the classes {listed(unknown)}. It knows {listed(self.classes)}.")
        unlabelled = ~self.target.is_labelled(data.targets) & (data.splits == split)
        if not len(rows := data.without(unlabelled, "with no label").rows(split)):
            raise LadleError(f"{data.index.origin} has no labelled items to score. {data.index.how_to_label}")
        return self.scores_from(self.on_rows("outputs", data, rows), data.truth(rows), data.weights(rows))
