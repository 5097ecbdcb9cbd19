"""A trained regressor."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ladle.data import Values
from ladle.errors import LadleError
from ladle.inference import Columns, Graph, Records, Scores, SupervisedModel, records
from ladle.tasks.regressor.net import RegressorNet
from ladle.tasks.regressor.scores import regression_scores


class RegressorModel(SupervisedModel):
    build_net = RegressorNet

    @property
    def target(self) -> Values:
        assert isinstance(self.spec.target, Values)
        return self.spec.target

    def predict(self, inputs: object) -> Records:
        """A record for each input: `input`, `prediction`, the `low` and `high` of its 90% interval, and `error`.

        With several targets, each has its own three, such as `price_prediction`. An input that cannot be read has NaN.
        """
        return records(self.predictions(inputs, probs=False))

    def predictions(self, inputs: object, probs: bool) -> Iterator[Columns]:
        if probs:
            raise LadleError("--probs is for classifiers. A regressor says how sure it is with `low` and `high`.")
        for names, outputs, errors in self.stream(self.net, inputs):
            yield {"input": names, **self.target.columns(torch.from_numpy(outputs)), "error": errors}

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            prediction = self.net.from_features(embedding := self.net.embed(batch), batch)
            low, high = self.target.interval(prediction)
            return {"prediction": prediction, "low": low, "high": high, "embedding": embedding}

        return {"whole": Graph(whole)}

    def scores_from(self, outputs: Tensor, truth: Tensor) -> Scores:
        return regression_scores(self.target, outputs, truth)


MODEL = RegressorModel
