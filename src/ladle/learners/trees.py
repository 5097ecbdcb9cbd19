"""`net=trees`: grow gradient-boosted trees on an item's plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import torch
from annotated_types import Ge, Gt, Le
from torch import Tensor

from ladle.console import log, nearby
from ladle.data import Array
from ladle.data.privacy import LEAST_ITEMS
from ladle.errors import LadleError, counted
from ladle.files import Json
from ladle.learners.boosting import Boosting, forest
from ladle.learners.head import Data, HeadLearner
from ladle.learners.problem import ProblemOf
from ladle.settings import Count, Positive, build, defaults

TUNING_FOLDS, TUNING_HELD_OUT = 5, 3000
BAGGED_SHARE = 0.8  # Of the rows, for each tree of a bag.


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    name: str
    rounds: Count | Literal["auto"]
    rate: Positive
    leaves: Annotated[int, Ge(2), Le(1024)]
    leaf_items: Annotated[int, Ge(LEAST_ITEMS)]  # A leaf of fewer would tell about single items.
    column_share: Annotated[float, Gt(0), Le(1)]
    random_splits: bool
    bags: Count

    def for_lightgbm(self, items: int) -> Json:
        bagging = {"bagging_fraction": BAGGED_SHARE, "bagging_freq": 1} if self.bags > 1 else {}
        return bagging | {
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": min(self.leaf_items, max(LEAST_ITEMS, items // 10)),
            "feature_fraction": self.column_share,
            "extra_trees": self.random_splits,
        }


class TreesLearner(HeadLearner[Data]):
    """Each tag or number has trees of its own, and as many rounds of them as do best on held-out rows."""

    def __init__(self, problem_of: ProblemOf, config: Json, data: Data) -> None:
        self.trees = build(TreeSettings, "net", {**defaults("net/trees"), **config["net"]})
        if data.spec.codec.layout == "tokens":
            raise LadleError("net=trees takes numbers, and this data is text. Use net=linear or net=hub.")
        super().__init__(problem_of, config, data)
        self.asked_rounds = None if self.trees.rounds == "auto" else self.trees.rounds

    def announce(self, folder: Path) -> None:
        log.info(f"Growing boosted trees, in {nearby(folder)}")

    def load_features(self) -> None:
        super().load_features()
        start = self.problem.prior.repeat(len(self.rows), 1)
        settings = self.trees.for_lightgbm(len(self.rows)) | {"seed": self.config["seed"] % 2**30}
        self.each = [Boosting(one, self.rows, self.features, start, settings) for one in self.problem.objectives()]

    def tune(self) -> None:
        if self.asked_rounds:
            self.rounds = [self.asked_rounds] * len(self.each)
            return
        folds = self.data.held_out(self.rows, TUNING_FOLDS, TUNING_HELD_OUT)
        self.rounds = [one.cross_validate(folds)[1][0].best_iteration for one in self.each]
        log.info(f"By cross-validation, they take {counted(max(self.rounds), 'round')}.")

    def cross_validate(self, folds: Array) -> Tensor:
        """The net is left with the trees of one fold, so that it can be timed."""
        self.load_features()
        added, boosters = zip(*(one.cross_validate(folds, self.asked_rounds) for one in self.each), strict=True)
        grown = ((one.objective, own[:1] * self.trees.bags) for one, own in zip(self.each, boosters, strict=True))
        self.net.head.load_state_dict(forest(grown, self.problem.prior))
        return self.problem.link(self.problem.prior + torch.stack(added).sum(dim=0))

    def fit(self, rows: Array) -> Json:
        grown = (
            (one.objective, [one.grow(self.places(rows), rounds, seed) for seed in range(self.trees.bags)])
            for one, rounds in zip(self.each, self.rounds, strict=True)
        )
        self.net.head.load_state_dict(forest(grown, self.problem.prior))
        return {"rounds": max(self.rounds)}
