"""A trained regressor."""

import torch
from torch import Tensor

from ladle.data import Values
from ladle.inference import Graph, Records, Scores, SupervisedModel, records
from ladle.tasks.regressor.net import RegressorNet
from ladle.tasks.regressor.scores import regression_scores


class RegressorModel(SupervisedModel):
    build_net = RegressorNet

    @property
    def target(self) -> Values:
        assert isinstance(self.spec.target, Values)
        return self.spec.target

    def predict(self, inputs: object, unfamiliar: bool = False) -> Records:  # type: ignore[override]
        """A record for each input: `input`, `prediction`, the `low` and `high` of its 90% interval, and `error`.

        With several targets, each has its own three, such as `price_prediction`. An input that cannot be read has NaN.
        `unfamiliar` adds whether each input is far from all of the training data.
        """
        return records(self.predictions(inputs, False, unfamiliar))

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            prediction = self.net.from_features(embedding := self.net.embed(batch), batch)
            is_ratio, least = prediction.new_tensor(self.target.skewed) > 0, prediction.new_tensor(self.target.least)
            ends = map(prediction.new_tensor, (self.target.below, self.target.above))
            low, high = (torch.where(is_ratio, prediction * end, prediction + end) for end in ends)
            low = torch.where((least >= 0) & (prediction >= 0), low.clamp(min=0), low)
            answers = {"prediction": prediction, "low": low, "high": high}
            if self.target.origins:
                origins = torch.tensor(self.target.origins, dtype=torch.float64, device=prediction.device)
                answers = {key: value.double() + origins for key, value in answers.items()}
            return answers | {"embedding": embedding}

        return {"whole": Graph(whole)}

    def scores_from(self, outputs: Tensor, truth: Tensor, weights: Tensor) -> Scores:
        return regression_scores(self.target, outputs, truth, weights)


MODEL = RegressorModel
