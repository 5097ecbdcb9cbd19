"""`optim=lbfgs`: solve the linear head of a frozen encoder, on all of its features at once."""

import inspect
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import log, nearby
from ladle.core.predictor import Predictor
from ladle.core.supervised.data import SupervisedData
from ladle.core.supervised.loss import ItemLosses, mean_loss
from ladle.data import Array, LabelTarget, Spec
from ladle.errors import LadleError
from ladle.evaluation import probe
from ladle.evaluation.probe import Linear, Loss, Matrix, Tuning
from ladle.files import Json
from ladle.inference import Model, Scores
from ladle.learners import Learner
from ladle.loggers import Loggers
from ladle.nets.heads import HeadedNet
from ladle.nets.ngrams import TfidfHead
from ladle.seeding import reseed
from ladle.settings import Count, Positive, Section, build
from ladle.tensors import Dataset

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TUNING_ITEMS = 3000
TUNING_FOLDS = 5
REFIT_SHARE = 3 / 8  # The second solution starts from the first, and gets this share of the iterations.

Data = TypeVar("Data", bound=SupervisedData)


class Problem(NamedTuple):
    """A task describes its linear head to the solver by this net, loss and scores."""

    spec: Spec
    build_net: Callable[[Spec, Section], HeadedNet]
    link: Callable[[Tensor], Tensor]  # It turns the head's scores into the task's outputs.
    item_losses: ItemLosses
    scores: Callable[[Tensor, Tensor, Tensor], Scores]  # It takes outputs, targets and weights.
    monitors: Mapping[str, int]

    def loss_of(self, data: Dataset, rows: Array) -> Loss:
        """Return the loss of some rows. It is summed over tags or targets, so each meets the whole penalty."""
        truth, weights = data.truth(rows), data.weights(rows)
        return lambda scores: truth.shape[1:].numel() * mean_loss(self.item_losses, self.link(scores), truth, weights)

    def scores_of(self, data: Dataset, rows: Array, head_scores: Tensor) -> Scores:
        return self.scores(self.link(head_scores), data.truth(rows), data.weights(rows))

    def tune(self, data: SupervisedData, rows: Array, matrices: list[Matrix], penalty: float | None) -> Tuning:
        """Tune the head by cross-validation on `rows`. The matrices hold those rows' features, in that order."""
        folds, prior = data.folds_of(rows, TUNING_FOLDS), torch.from_numpy(cast(LabelTarget, self.spec.target).prior())
        return probe.tune(matrices, lambda places: self.loss_of(data.dataset, rows[places]), folds, prior, penalty)


ProblemOf = Callable[..., Problem]  # It takes the data, and the keys of `task` as keyword arguments.


def _problem(problem_of: ProblemOf, config: Json, data: SupervisedData) -> Problem:
    keys = {key: value for key, value in config["task"].items() if key not in ("name", "monitor")}
    if keys.pop("module", None):  # The module has checked the keys, and may have added its own.
        keys = {key: value for key, value in keys.items() if key in inspect.signature(problem_of).parameters}
    return build(problem_of, "task", keys, data)


@dataclass(frozen=True)
class Probe:
    """Fit a head on a candidate's features, to see how good they are. The matrices hold the rows in rising order."""

    problem: Problem
    source: SupervisedData
    matrices: list[Matrix]

    def fit(self, data: Dataset, train: Array, val: Array) -> Predictor:
        """Cross-validate on all the rows, which are few. Each gets its outputs from a head that has not seen it."""
        tuning = self.problem.tune(self.source, rows := np.union1d(train, val), self.matrices, penalty=None)
        outputs = self.problem.link(tuning.scores[tuning.places.argsort()])
        return Predictor("probe", lambda some: outputs[np.searchsorted(rows, some)])


def probe_score(problem_of: ProblemOf, learner: Learner[Data], matrices: list[Matrix], rows: Array) -> float:
    """Return the task's usual score for a head on some features, by cross-validation."""
    problem, source, data = _problem(problem_of, learner.config, learner.data), learner.data, learner.data.dataset
    outputs = Probe(problem, source, matrices).fit(data, rows, rows).outputs(rows)
    scores = problem.scores(outputs, data.truth(rows), data.weights(rows))
    return scores.get(source.usual_monitor or next(iter(problem.monitors)), 0)


@dataclass(frozen=True, kw_only=True)
class SolverSettings:
    name: str
    penalty: Positive | Literal["auto"]
    iterations: Count


def linear_learner(problem_of: ProblemOf, config: Json, data: Data) -> "LinearLearner[Data] | None":
    from ladle.learners.joint import JointLearner

    kind = JointLearner if data.settings.is_joint else LinearLearner
    return kind(problem_of, config, data) if config["optim"].get("name") == "lbfgs" else None


class LinearLearner(Learner[Data]):
    """Solve a linear head on standardised features. Those are cached, so a stopped run simply solves again."""

    net: HeadedNet

    def __init__(self, problem_of: ProblemOf, config: Json, data: Data) -> None:
        if config["task"].get("module"):
            raise LadleError(
                "optim=lbfgs solves the head, so the step of task.module would never run. Use optim=adamw."
            )
        self.problem, self.solver = _problem(problem_of, config, data), build(SolverSettings, "optim", config["optim"])
        super().__init__(config, data, self.problem.monitors)
        reseed(torch.device("cpu"), config["seed"])
        self.spec, self.net = self.problem.spec, self.problem.build_net(self.problem.spec, config["net"])
        self.state = nn.ModuleDict({"net": self.net})
        if not self.net.encoder.frozen or config["losses"] or config["ramps"] or config.get("teacher", {}).get("path"):
            raise LadleError(
                "optim=lbfgs solves the head of a frozen encoder, with no teacher, ramps or losses of your own. "
                "Use optim=adamw."
            )
        data.fit_ngrams(self.net)

    def announce(self, folder: Path) -> None:
        log.info(f"Solving a linear head on the features of {self.config['net']['name']}, in {nearby(folder)}")

    def train(self, folder: Path, loggers: Loggers) -> None:
        data, start = self.data, time.monotonic()
        data.cache_features(self.net.encoder.eval(), torch.device(self.settings.device_type))
        assert data.features is not None
        self.rows = np.union1d(data.dataset.rows("train"), data.dataset.rows("val"))
        dense, self.mean, self.scale = probe.standardised(torch.from_numpy(data.features.of(self.rows)))
        self.matrices: list[Matrix] = [dense]
        if self.net.ngrams is not None:
            self.matrices.append(ngram_matrix(self.net.ngrams, data.dataset, self.rows))
        tuned_on = np.sort(np.random.default_rng(0).permutation(self.rows)[:TUNING_ITEMS])
        asked = None if self.solver.penalty == "auto" else self.solver.penalty
        self.penalty, self.share, *_ = self.problem.tune(data, tuned_on, self._matrices_of(tuned_on), asked)
        joined = f", and n-grams make up {self.share:.0%} of its features" if self.net.ngrams is not None else ""
        log.info(f"By cross-validation, the head's penalty is {self.penalty:.2g}{joined}.")
        self._solve(data.dataset.rows("train"), self.solver.iterations)
        self.seconds = time.monotonic() - start

    def restore(self, folder: Path, last: bool = False) -> Json:
        if not len(val := self.data.dataset.rows("val")):
            return self.results({}, self.seconds)
        head_scores = self._solution.scores(probe.mixed(self._matrices_of(val), self.share))
        return self.results(
            self.problem.scores_of(self.data.dataset, val, head_scores) | self.own_metrics("val"), self.seconds
        )

    def refit(self, model: Model) -> Json:
        self._solve(self.rows, math.ceil(REFIT_SHARE * self.solver.iterations))
        model.net.load_state_dict(self.net.state_dict())
        return {"head": {"penalty": self.penalty, "share": self.share, "items": len(self.rows)}}

    def _matrices_of(self, rows: Array) -> list[Matrix]:
        return [matrix[np.searchsorted(self.rows, rows)] for matrix in self.matrices]

    @torch.no_grad()
    def _solve(self, rows: Array, iterations: int) -> None:
        """Improve the net's head on some rows, starting from where it is."""
        head = cast(nn.Linear, self.net.head)
        # These are the net's weights as columns x outputs, each with the factor from the solver's weights to it.
        own: list[tuple[Tensor, float]] = [(head.weight.T, math.sqrt(1 - self.share) / self.scale)]
        if self.net.ngrams is not None and self.share:
            own.append((self.net.ngrams.head, math.sqrt(self.share)))
        start = Linear([weight / factor for weight, factor in own], head.bias + head.weight @ self.mean)
        matrices, loss = probe.mixed(self._matrices_of(rows), self.share), self.problem.loss_of(self.data.dataset, rows)
        self._solution = probe.solve(matrices, loss, start, self.penalty, iterations)
        for (weight, factor), value in zip(own, self._solution.weights, strict=True):
            weight.copy_(value * factor)
        head.bias.copy_(self._solution.bias - head.weight @ self.mean)


def ngram_matrix(ngrams: TfidfHead, data: Dataset, rows: Array) -> "csr_array":
    from scipy.sparse import csr_array, vstack

    blocks = []
    for chunk in data.texts(rows):
        buckets, values = (part.cpu() for part in ngrams.tfidf(chunk.to(ngrams.idf.device)))
        texts, places = values.nonzero(as_tuple=True)
        entries = values[texts, places].numpy(), (texts.numpy(), buckets[texts, places].numpy())
        blocks.append(csr_array(entries, (len(chunk), len(ngrams.idf))))
    return vstack(blocks, format="csr")
