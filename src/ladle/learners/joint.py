"""Solve the head of `net=joint`: one linear model on the features of all inputs, and trees on what it leaves.

Each input has a penalty of its own, so one that is only noise is shrunk to nothing.
"""

import math
import operator
import time
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import log, nearby
from ladle.data import Array, LabelTarget, Values
from ladle.evaluation import probe
from ladle.evaluation.probe import Linear, Matrix
from ladle.files import Json
from ladle.inference import Model
from ladle.learners.boosting import Boosting, useful_rounds
from ladle.learners.linear import TUNING_FOLDS, TUNING_ITEMS, Data, LinearLearner, ngram_matrix
from ladle.loggers import Loggers
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.joint_head import JointHead

WEIGHING_ITEMS = 1200
MOST_WEIGHED_COLUMNS = 20  # The values of a wider table share one weight.
PRIOR_SPREAD = 3  # Of the logarithm of an input's variance.
MOST_BOOSTED_OUTPUTS, LEAST_BOOSTED_ITEMS = 20, 100


class JointLearner(LinearLearner[Data]):
    """Weigh the inputs, pick the penalty and the number of trees by cross-validation, and then solve."""

    @property
    def joint(self) -> JointHead:
        return cast(JointHead, self.net.joint)

    def announce(self, folder: Path) -> None:
        log.info(f"Solving one head on the features of all inputs, in {nearby(folder)}")

    @torch.no_grad()
    def train(self, folder: Path, loggers: Loggers) -> None:
        data, start = self.data, time.monotonic()
        data.cache_features(self.net.eval().encoder, torch.device(self.settings.device_type))
        assert data.features is not None
        self.rows = np.union1d(data.dataset.rows("train"), data.dataset.rows("val"))
        self.features = torch.from_numpy(data.features.of(self.rows))
        self.joint.count(self.features)
        self.mean = (filled := self.joint.filled(self.features)).mean(dim=0)
        centred, texts = filled - self.mean, self.joint.by_text.items()
        sparse = [ngram_matrix(ngrams, data.dataset.of_input(name), self.rows) for name, ngrams in texts]

        shuffled = np.random.default_rng(0).permutation(len(self.rows))
        self.scales, self.sparse_scales = self._weigh(centred, sparse, shuffled[:WEIGHING_ITEMS])
        self.matrices = [centred * self.scales, *map(operator.mul, sparse, self.sparse_scales)]

        tuned_on = np.sort(shuffled[:TUNING_ITEMS])
        asked = None if self.solver.penalty == "auto" else self.solver.penalty
        whole = torch.cat([probe.compact(matrix[tuned_on]) for matrix in self.matrices], dim=1)
        self.penalty = self.problem.tune(data, self.rows[tuned_on], [whole], asked).penalty
        self.rounds = self._count_rounds()
        trees = f", and {self.rounds:,} rounds of boosted trees correct it" if self.rounds else ""
        log.info(f"By cross-validation, the head's penalty is {self.penalty:.2g}{trees}.")
        self._solve(data.dataset.rows("train"), self.solver.iterations)
        self.seconds = time.monotonic() - start

    def restore(self, folder: Path, last: bool = False) -> Json:
        if not len(val := self.data.dataset.rows("val")):
            return self.results({}, self.seconds)
        scores = self._solution.scores(self._matrices_of(val))
        if self.rounds:
            scores += self.joint.trees(self.joint.tree_inputs(scores, self.features[np.searchsorted(self.rows, val)]))
        return self.results(
            self.problem.scores_of(self.data.dataset, val, scores) | self.own_metrics("val"), self.seconds
        )

    def refit(self, model: Model) -> Json:
        self._solve(self.rows, self.solver.iterations)
        model.net.load_state_dict(self.net.state_dict())
        return {"head": {"penalty": self.penalty, "rounds": self.rounds, "items": len(self.rows)}}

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

    def _linear(self, rows: Array, iterations: int) -> Linear:
        prior = torch.from_numpy(cast(LabelTarget, self.spec.target).prior())
        start = Linear([torch.zeros(matrix.shape[1], len(prior)) for matrix in self.matrices], prior)
        return probe.solve(
            self._matrices_of(rows), self.problem.loss_of(self.data.dataset, rows), start, self.penalty, iterations
        )

    def _count_rounds(self) -> int:
        """Return how long to boost. The trees learn from linear scores out of fold, as those of new rows will be."""
        outputs, span = len(cast(LabelTarget, self.spec.target).names), self.joint.plain_values
        if span.start == span.stop or outputs > MOST_BOOSTED_OUTPUTS or len(self.rows) < LEAST_BOOSTED_ITEMS:
            return 0
        folds, self.out_of_fold = self.data.folds_of(self.rows, TUNING_FOLDS), torch.empty(len(self.rows), outputs)
        for is_held in (folds == fold for fold in np.unique(folds)):
            linear = self._linear(self.rows[~is_held], self.solver.iterations)
            self.out_of_fold[is_held] = linear.scores(self._matrices_of(self.rows[is_held]))
        self.tree_inputs = self.joint.tree_inputs(self.out_of_fold, self.features)
        return useful_rounds(
            self.tree_inputs, self.out_of_fold, lambda at: self.problem.loss_of(self.data.dataset, self.rows[at]), folds
        )

    @torch.no_grad()
    def _solve(self, rows: Array, iterations: int) -> None:
        self._solution, head = self._linear(rows, iterations), cast(nn.Linear, self.net.head)
        dense, *sparse = self._solution.weights
        head.weight.copy_(dense.T * self.scales)
        head.bias.copy_(self._solution.bias - head.weight @ self.mean)
        for ngrams, weights, scale in zip(self.joint.by_text.values(), sparse, self.sparse_scales, strict=True):
            ngrams.head.copy_(weights * scale)
        if self.rounds:
            places = np.searchsorted(self.rows, rows)
            trees = Boosting(
                self.tree_inputs[places], self.out_of_fold[places], self.problem.loss_of(self.data.dataset, rows)
            )
            for _ in range(self.rounds):
                trees.step()
            self.joint.trees.load_state_dict(trees.forest())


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
