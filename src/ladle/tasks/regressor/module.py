"""Train a regressor."""

import torch
from torch import Tensor

from ladle.core import SupervisedModule
from ladle.data import Batch, Spec, Values
from ladle.inference import Scores
from ladle.nets.encoders import usual_net
from ladle.report import Figure
from ladle.settings import Section, defaults
from ladle.tasks.regressor.figures import predictions_table
from ladle.tasks.regressor.net import RegressorNet
from ladle.tasks.regressor.results import ValueScorer
from ladle.tasks.regressor.scores import regression_scores

DEFAULTS = defaults("task/regressor")["task"]


class RegressorModule(SupervisedModule):
    monitors = {"r2": 1, "rmse": -1, "mae": -1}
    net: RegressorNet

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        optim: Section | None = None,
        schedule: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        monitor: str = DEFAULTS["monitor"],
    ) -> None:
        super().__init__(spec, optim, schedule, augment, seed, monitor)
        self.net = RegressorNet(self.spec, net or usual_net(self.spec))

    @property
    def target(self) -> Values:
        assert isinstance(self.spec.target, Values)
        return self.spec.target

    @property
    def scorer(self) -> ValueScorer:
        return ValueScorer(self.data.dataset)

    def item_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.deviance(outputs, targets).mean(dim=1)

    def deviance(self, predictions: Tensor, truth: Tensor) -> Tensor:
        """The squared error, or for a skewed target Tweedie's deviance of power 1.5, each about 1 at the start.

        Like an error in the logarithm, Tweedie's keeps a few huge values from drowning the rest. Unlike that, it takes
        zeros, and is least at the mean, so that predictions are not biased low.
        """
        net = self.net
        # The other targets get ones here, because a NaN in the branch that `where` leaves out still spoils gradients.
        predicted, true = (
            torch.where(net.skewed, values / net.mean.where(net.skewed, 1), 1).sqrt() for values in (predictions, truth)
        )
        tweedie = 4 * (true - predicted).square() / predicted
        return torch.where(net.skewed, tweedie / net.spread.square(), ((predictions - truth) / net.spread).square())

    def pictures(self) -> list[Figure]:
        rows, predictions = self.sample_predictions()
        return [predictions_table("answers", "Answers", self.target, predictions, self.data.dataset, rows)]

    def scores(self, outputs: Batch) -> Scores:
        return regression_scores(self.target, outputs["output"], outputs["target"], self.weights_of(outputs))
