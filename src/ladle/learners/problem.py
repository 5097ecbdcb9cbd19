"""A task describes what it asks of a head, so that a solver or boosted trees can fit one."""

import inspect
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ladle.core.supervised.data import SupervisedData
from ladle.core.supervised.loss import ItemLosses, mean_loss
from ladle.data import Array, LabelTarget, Spec
from ladle.evaluation.probe import Loss
from ladle.files import Json
from ladle.inference import Scores
from ladle.nets.heads import HeadedNet
from ladle.settings import Section, build
from ladle.tensors import Dataset


class Objective(NamedTuple):
    """This is the loss of some of a head's scores, in LightGBM's terms."""

    settings: Json
    labels: Array  # This and `weights` have an entry for every item.
    weights: Array
    outputs: list[int]  # The trees add to these scores.
    margins: Callable[[Tensor], Tensor]  # It turns all the scores into LightGBM's raw ones.
    unit: float = 1.0  # One raw score is this many of the head's.


class Problem(NamedTuple):
    spec: Spec
    build_net: Callable[[Spec, Section], HeadedNet]
    link: Callable[[Tensor], Tensor]  # It turns the head's scores into the task's outputs.
    item_losses: ItemLosses
    objectives: Callable[[], list[Objective]]
    scores: Callable[[Tensor, Tensor, Tensor], Scores]  # It takes outputs, targets and weights.
    monitors: Mapping[str, int]

    @property
    def prior(self) -> Tensor:
        """The scores of a head that has learnt nothing yet."""
        assert isinstance(self.spec.target, LabelTarget)
        return torch.from_numpy(self.spec.target.prior())

    def loss_of(self, data: Dataset, rows: Array) -> Loss:
        """Return the loss of some rows. It is summed over tags or targets, so each meets the whole penalty."""
        truth, weights = data.truth(rows), data.weights(rows)
        return lambda scores: truth.shape[1:].numel() * mean_loss(self.item_losses, self.link(scores), truth, weights)

    def scores_of(self, data: Dataset, rows: Array, outputs: Tensor) -> Scores:
        return self.scores(outputs, data.truth(rows), data.weights(rows))


ProblemOf = Callable[..., Problem]  # It takes the data, and the keys of `task` as keyword arguments.


def problem_in(problem_of: ProblemOf, config: Json, data: SupervisedData) -> Problem:
    keys = {key: value for key, value in config["task"].items() if key not in ("name", "monitor")}
    if keys.pop("module", None):  # The module has checked the keys, and may have added its own.
        keys = {key: value for key, value in keys.items() if key in inspect.signature(problem_of).parameters}
    return build(problem_of, "task", keys, data)
