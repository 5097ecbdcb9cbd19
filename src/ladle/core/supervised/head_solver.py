"""`optim=lbfgs`: solve the linear head of a frozen encoder, on all the features at once."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from ladle.core.datamodule import TaskDataModule
from ladle.data import Array, Dataset, LabelTarget
from ladle.evaluation import probe
from ladle.evaluation.probe import Linear, Loss, Matrix, Tuning
from ladle.inference.features import CachedFeatures
from ladle.nets.heads import HeadedNet
from ladle.nets.ngrams import TfidfHead

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TUNING_ITEMS = 3000
TUNING_FOLDS = 5

LossOf = Callable[[Array], Loss]  # For the items in some rows.


def tuned(data: TaskDataModule, rows: Array, matrices: list[Matrix], loss_of: LossOf, penalty: float | None) -> Tuning:
    """By cross-validation between some rows, which the matrices have in that order."""
    target = data.spec.target
    assert isinstance(target, LabelTarget)
    folds = data.folds_of(rows, TUNING_FOLDS)
    return probe.tune(matrices, lambda places: loss_of(rows[places]), folds, target.prior(), penalty)


def ngram_matrix(ngrams: TfidfHead, data: Dataset, rows: Array) -> "csr_array":
    from scipy.sparse import csr_array, vstack

    blocks = []
    for chunk in data.chunks(rows):
        buckets, values = (part.cpu() for part in ngrams.tfidf(chunk.to(ngrams.idf.device)))
        texts, places = values.nonzero(as_tuple=True)
        entries = values[texts, places].numpy(), (texts.numpy(), buckets[texts, places].numpy())
        blocks.append(csr_array(entries, (len(chunk), len(ngrams.idf))))
    return vstack(blocks, format="csr")


class HeadSolver:
    """It works on standardised features, and keeps its solution nowhere but in the net."""

    def __init__(self, net: HeadedNet, data: TaskDataModule, features: CachedFeatures, loss_of: LossOf) -> None:
        assert isinstance(net.head, nn.Linear)
        self.head, self.ngrams, self.data, self.loss_of = net.head, net.ngrams, data, loss_of
        self.rows = np.union1d(data.dataset.rows("train"), data.dataset.rows("val"))
        dense, self.mean, self.scale = probe.standardised(torch.from_numpy(features.of(self.rows)))
        self.matrices: list[Matrix] = [dense]
        if self.ngrams is not None:
            self.matrices.append(ngram_matrix(self.ngrams, data.dataset, self.rows))

    def _matrices_of(self, rows: Array) -> list[Matrix]:
        return [matrix[np.searchsorted(self.rows, rows)] for matrix in self.matrices]

    def tune(self, penalty: float | None) -> Tuning:
        rows = np.sort(np.random.default_rng(0).permutation(self.rows)[:TUNING_ITEMS])
        return tuned(self.data, rows, self._matrices_of(rows), self.loss_of, penalty)

    @torch.no_grad()
    def improve(self, rows: Array, penalty: float, share: float, iterations: int) -> None:
        # Each of the net's weights as columns x outputs, with the factor from the solver's to it.
        own: list[tuple[Tensor, float]] = [(self.head.weight.T, math.sqrt(1 - share) / self.scale)]
        if self.ngrams is not None and share:
            own.append((self.ngrams.head, math.sqrt(share)))
        bias = self.head.bias.cpu() + self.head.weight.cpu() @ self.mean
        start = Linear([weight.cpu() / factor for weight, factor in own], bias)
        matrices = probe.mixed(self._matrices_of(rows), share)
        solved = probe.solve(matrices, self.loss_of(rows), start, penalty, iterations)
        for (weight, factor), value in zip(own, solved.weights, strict=True):
            weight.copy_(value * factor)
        self.head.bias.copy_(solved.bias - self.head.weight.cpu() @ self.mean)
