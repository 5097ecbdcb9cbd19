"""Solve the head of `net=joint`: one linear model on the features of all inputs, and trees on what it leaves.

Each input has a penalty of its own, so one that is only noise is shrunk to nothing.
"""

import math
import operator
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import log, nearby
from ladle.data import Array, Values
from ladle.data.splits.folds import first_folds
from ladle.evaluation import probe
from ladle.evaluation.probe import Linear, Matrix
from ladle.files import Json
from ladle.learners.boosting import Boosting, forest
from ladle.learners.head import Data, HeadLearner
from ladle.learners.linear import TUNING_FOLDS, TUNING_ITEMS, LinearLearner, ngram_matrix
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.joint_head import JointHead

WEIGHING_ITEMS = 1200
MOST_WEIGHED_COLUMNS = 20  # The values of a wider table share one weight.
PRIOR_SPREAD = 3  # Of the logarithm of an input's variance.
MOST_BOOSTED_OUTPUTS, LEAST_BOOSTED_ITEMS = 20, 100
BOOSTING_HELD_OUT = 2000
LEAST_GAIN = 0.02  # Trees that lower the held-out loss by a smaller share are not worth having.


class JointLearner(LinearLearner[Data]):
    """Weigh the inputs, pick the penalty and the number of trees by cross-validation, and then solve."""

    @property
    def joint(self) -> JointHead:
        return cast(JointHead, self.net.joint)

    def announce(self, folder: Path) -> None:
        log.info(f"Solving one head on the features of all inputs, in {nearby(folder)}")

    def load_features(self) -> None:
        HeadLearner.load_features(self)
        self.joint.count(self.features)
        self.mean = (filled := self.joint.filled(self.features)).mean(dim=0)
        centred, texts = filled - self.mean, self.joint.by_text.items()
        sparse = [ngram_matrix(ngrams, self.data.dataset.of_input(name), self.rows) for name, ngrams in texts]

        shuffled = np.random.default_rng(0).permutation(len(self.rows))
        self.scales, self.sparse_scales = self._weigh(centred, sparse, shuffled[:WEIGHING_ITEMS])
        self.matrices = [centred * self.scales, *map(operator.mul, sparse, self.sparse_scales)]

    def tune(self) -> None:
        rows = np.sort(np.random.default_rng(0).permutation(self.rows)[:TUNING_ITEMS])
        whole = torch.cat([probe.compact(matrix) for matrix in self.matrices_of(rows)], dim=1)
        self.penalty = self.tuned(rows, [whole]).penalty
        self.boosted = self._worth_boosting()
        self.rounds = max((rounds for _, rounds in self.boosted), default=0)
        trees = f", and {self.rounds:,} rounds of boosted trees correct it" if self.rounds else ""
        log.info(f"By cross-validation, the head's penalty is {self.penalty:.2g}{trees}.")

    def _weigh(self, centred: Tensor, sparse: list[Matrix], places: Array) -> tuple[Tensor, list[float]]:
        """Return a factor for each feature, and one for each matrix of n-grams, that says how much its input tells."""
        encoder = cast(JointEncoder, self.net.encoder.body)
        groups, media = encoder.columns.copy(), len(encoder.parts)
        if groups.max() - media >= MOST_WEIGHED_COLUMNS:
            groups = groups.clip(max=media)
        if values := encoder.codec.values:  # A column's categories or gaps are weighed apart from its numbers.
            groups[encoder.plain_values][values.number_count :] += groups.max()
        groups[[part.is_there for part in encoder.parts.values()]] = -1
        groups, some = np.unique(groups, return_inverse=True)[1], centred[places]
        blocks = [*(some[:, groups == group] for group in range(groups.max() + 1)), *(one[places] for one in sparse)]
        grams = torch.stack([probe.gram(block) for block in blocks])
        sizes = grams.diagonal(dim1=1, dim2=2).mean(dim=1)
        sizes = torch.where(sizes > 1e-12, sizes, torch.inf)  # What is constant gets no weight.
        shares = explained_shares(grams / sizes[:, None, None], self._as_numbers(self.rows[places]))
        scales = (shares / sizes).sqrt()
        return scales[groups], scales[groups.max() + 1 :].tolist()

    def _as_numbers(self, rows: Array) -> Tensor:
        """Return targets that least squares can fit: classes as 0 or 1, and skewed amounts as logarithms."""
        truth, target = self.data.dataset.truth(rows), self.spec.target
        if not isinstance(target, Values):
            return nn.functional.one_hot(truth).float() if truth.ndim == 1 else truth
        logarithms = (100 * truth / torch.tensor(target.means)).abs().log1p()
        truth = torch.where(torch.tensor(target.skewed), logarithms, truth)
        return truth / truth.std(dim=0).clamp(min=1e-30)

    def _linear(self, rows: Array) -> Linear:
        prior = self.problem.prior
        start = Linear([torch.zeros(matrix.shape[1], len(prior)) for matrix in self.matrices], prior)
        return probe.solve(self.matrices_of(rows), self.loss_of(rows), start, self.penalty, self.solver.iterations)

    def _worth_boosting(self) -> list[tuple[Boosting, int]]:
        """Return the trees to grow, with their rounds. They learn from linear scores out of fold, like new rows'."""
        outputs, span = len(self.problem.prior), self.joint.plain_values
        if span.start == span.stop or outputs > MOST_BOOSTED_OUTPUTS or len(self.rows) < LEAST_BOOSTED_ITEMS:
            return []
        folds, start = self.data.folds_of(self.rows, TUNING_FOLDS), torch.empty(len(self.rows), outputs)
        for is_held in (folds == fold for fold in np.unique(folds)):
            start[is_held] = self._linear(self.rows[~is_held]).scores(self.matrices_of(self.rows[is_held]))
        inputs, folds = self.joint.tree_inputs(start, self.features), first_folds(folds, BOOSTING_HELD_OUT)
        each = [Boosting(one, self.rows, inputs, start, {}) for one in self.problem.objectives()]
        added, boosters = zip(*(one.cross_validate(folds) for one in each), strict=True)
        loss, before = self.loss_of(self.rows[folds >= 0]), start[torch.from_numpy(folds >= 0)]
        if loss(sum(added, before)) >= (1 - LEAST_GAIN) * loss(before):
            return []
        return [(one, own[0].best_iteration) for one, own in zip(each, boosters, strict=True)]

    def fit(self, rows: Array) -> Json:
        solution, head = self._linear(rows), cast(nn.Linear, self.net.head)
        dense, *sparse = solution.weights
        head.weight.copy_(dense.T * self.scales)
        head.bias.copy_(solution.bias - head.weight @ self.mean)
        for ngrams, weights, scale in zip(self.joint.by_text.values(), sparse, self.sparse_scales, strict=True):
            ngrams.head.copy_(weights * scale)
        if grown := [(one.objective, [one.grow(self.places(rows), rounds)]) for one, rounds in self.boosted]:
            self.joint.trees.load_state_dict(forest(grown, torch.zeros_like(head.bias)))
        return {"penalty": self.penalty, "rounds": self.rounds}


@torch.enable_grad()
def explained_shares(grams: Tensor, targets: Tensor) -> Tensor:
    """Return each block's share of what all explain, given the products of its rows.

    These are the variances under which the targets are likeliest in a Gaussian process (MacKay's evidence).
    """
    targets = targets - targets.mean(dim=0)
    targets = (targets / targets.square().mean().sqrt().clamp(min=1e-12)).double()
    usual = -math.log(len(grams) + 1)
    logarithms = torch.full([len(grams) + 1], usual, requires_grad=True)  # The last is that of the noise.
    solver = torch.optim.LBFGS([logarithms], max_iter=20, tolerance_change=1e-2, line_search_fn="strong_wolfe")

    def surprise() -> float:
        solver.zero_grad()
        variances = logarithms.clamp(max=6).exp()
        noise = (variances[-1] + 1e-3 * variances.sum()) * torch.eye(len(targets))
        root = torch.linalg.cholesky((torch.tensordot(variances[:-1], grams, 1) + noise).double())
        fit = torch.linalg.solve_triangular(root, targets, upper=False).square().sum() / 2
        prior = ((logarithms - usual) / PRIOR_SPREAD).square().sum() / 2
        total = fit + targets.shape[1] * root.diagonal().log().sum() + prior
        total.backward()
        return total.item()

    solver.step(surprise)
    return logarithms.detach()[:-1].softmax(dim=0)
