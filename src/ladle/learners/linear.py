"""`optim=lbfgs`: solve the linear head of a frozen encoder, on all of its features at once."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import log, nearby
from ladle.data import Array
from ladle.evaluation import probe
from ladle.evaluation.probe import Linear, Loss, Matrix, Tuning
from ladle.files import Json
from ladle.learners.head import Data, HeadLearner
from ladle.learners.problem import ProblemOf
from ladle.nets.ngrams import TfidfHead
from ladle.settings import Count, Positive, build
from ladle.tensors import Dataset

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TUNING_ITEMS = 3000
TUNING_FOLDS = 5
TUNING_HELD_OUT = 400
REFIT_SHARE = 3 / 8  # The second solution starts from the first, and gets this share of the iterations.


@dataclass(frozen=True, kw_only=True)
class SolverSettings:
    name: str
    penalty: Positive | Literal["auto"]
    iterations: Count


class LinearLearner(HeadLearner[Data]):
    """Solve a linear head on standardised features, with the penalty that cross-validation picks."""

    def __init__(self, problem_of: ProblemOf, config: Json, data: Data) -> None:
        self.solver = build(SolverSettings, "optim", config["optim"])
        self.iterations = self.solver.iterations
        super().__init__(problem_of, config, data)

    def announce(self, folder: Path) -> None:
        features = "the plain values" if (name := self.config["net"]["name"]) == "linear" else f"the features of {name}"
        log.info(f"Solving a linear head on {features}, in {nearby(folder)}")

    def load_features(self) -> None:
        super().load_features()
        dense, self.mean, self.scale = probe.standardised(self.features)
        self.matrices: list[Matrix] = [dense]
        if self.net.ngrams is not None:
            self.matrices.append(ngram_matrix(self.net.ngrams, self.data.dataset, self.rows))

    def matrices_of(self, rows: Array) -> list[Matrix]:
        return [matrix[self.places(rows)] for matrix in self.matrices]

    def loss_of(self, rows: Array) -> Loss:
        return self.problem.loss_of(self.data.dataset, rows)

    def tuned(self, rows: Array, matrices: list[Matrix], folds: Array | None = None) -> Tuning:
        """Tune the head by cross-validation on `rows`. The matrices hold those rows' features, in that order."""
        folds = self.data.held_out(rows, TUNING_FOLDS, TUNING_HELD_OUT) if folds is None else folds
        penalty = None if self.solver.penalty == "auto" else self.solver.penalty
        shares = probe.SHARES[-1:] if self.net.encoder.is_fixed else probe.SHARES  # Counts of characters tell little.
        return probe.tune(matrices, lambda at: self.loss_of(rows[at]), folds, self.problem.prior, penalty, shares)

    def tune(self) -> None:
        rows = np.sort(np.random.default_rng(0).permutation(self.rows)[:TUNING_ITEMS])
        self.penalty, self.share, *_ = self.tuned(rows, self.matrices_of(rows))
        joined = f", and n-grams make up {self.share:.0%} of its features" if self.net.ngrams is not None else ""
        log.info(f"By cross-validation, the head's penalty is {self.penalty:.2g}{joined}.")

    @torch.no_grad()
    def cross_validate(self, folds: Array) -> Tensor:
        self.load_features()
        return self.problem.link(self.tuned(self.rows, self.matrices, folds).scores)

    def fit(self, rows: Array) -> Json:
        head = cast(nn.Linear, self.net.head)
        # These are the net's weights as columns x outputs, each with the factor from the solver's weights to it.
        own: list[tuple[Tensor, float]] = [(head.weight.T, math.sqrt(1 - self.share) / self.scale)]
        if self.net.ngrams is not None and self.share:
            own.append((self.net.ngrams.head, math.sqrt(self.share)))
        start = Linear([weight / factor for weight, factor in own], head.bias + head.weight @ self.mean)
        matrices = probe.mixed(self.matrices_of(rows), self.share)
        solution = probe.solve(matrices, self.loss_of(rows), start, self.penalty, self.iterations)
        for (weight, factor), value in zip(own, solution.weights, strict=True):
            weight.copy_(value * factor)
        head.bias.copy_(solution.bias - head.weight @ self.mean)
        self.iterations = math.ceil(REFIT_SHARE * self.solver.iterations)
        return {"penalty": self.penalty, "share": self.share}


def ngram_matrix(ngrams: TfidfHead, data: Dataset, rows: Array) -> "csr_array":
    from scipy.sparse import csr_array, vstack

    blocks = []
    for chunk in data.texts(rows):
        buckets, values = (part.cpu() for part in ngrams.tfidf(chunk.to(ngrams.idf.device)))
        texts, places = values.nonzero(as_tuple=True)
        entries = values[texts, places].numpy(), (texts.numpy(), buckets[texts, places].numpy())
        blocks.append(csr_array(entries, (len(chunk), len(ngrams.idf))))
    return vstack(blocks, format="csr")
