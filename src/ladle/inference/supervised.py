"""What the models that predict a label share."""

from abc import abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor

from ladle.data import Array, LabelTarget
from ladle.errors import LadleError, listed
from ladle.inference.familiar import Familiar
from ladle.inference.model import Columns, Model, Scores
from ladle.inference.quick import quick_graph
from ladle.nets.heads import HeadedNet
from ladle.tensors import Dataset


class SupervisedModel(Model):
    verbs = ("predict", "embed", "eval", "export")
    net: HeadedNet

    @property
    def target(self) -> LabelTarget:
        assert isinstance(self.spec.target, LabelTarget)
        return self.spec.target

    @abstractmethod
    def scores_from(self, outputs: Tensor, truth: Tensor, weights: Tensor) -> Scores: ...

    def quick_graph(self) -> bytes | None:
        return None if self.has_user_code else quick_graph(self.net, self.codec, self.device)

    def outputs(self, inputs: object, unfamiliar: bool) -> Iterator[tuple[Array, Tensor, Columns]]:
        """In chunks: the inputs' names, the net's outputs, and the last columns of the table."""
        if not unfamiliar:
            for names, outputs, errors in self.stream(self.net, inputs):
                yield names, torch.from_numpy(outputs), {"error": errors}
            return
        if not self.card.arrays:
            raise LadleError(
                "This model keeps no features for --unfamiliar. Rename its run's model/, and `ladle resume` the run."
            )

        def with_features(batch: Tensor) -> Tensor:
            return torch.cat([self.net.from_features(features := self.net.embed(batch), batch), features], dim=1)

        familiar = Familiar(**self.card.arrays)
        for names, both, errors in self.stream(with_features, inputs):
            own, features = torch.from_numpy(both).tensor_split([len(self.target.names)], dim=1)
            yield names, own, {"unfamiliar": familiar.flags(features).numpy(), "error": errors}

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
        return self.scores_from(self.on_rows(self.net, data, rows), data.truth(rows), data.weights(rows))
