"""What the learners share that fit a head on fixed features, all at once and with no gradient step."""

import time
from abc import abstractmethod
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ladle.core.supervised.data import SupervisedData
from ladle.data import Array
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Chunker, Model, pass_size
from ladle.learners import Learner
from ladle.learners.problem import ProblemOf, problem_in
from ladle.loggers import Loggers
from ladle.nets.heads import HeadedNet
from ladle.seeding import reseed

Data = TypeVar("Data", bound=SupervisedData)
CPU = torch.device("cpu")


class HeadLearner(Learner[Data]):
    """Tune by cross-validation, fit on the training rows, and once the model is calibrated fit on all rows again.

    The features are cached, so a stopped run simply fits again.
    """

    net: HeadedNet
    rows: Array  # These are the training and validation rows, in rising order.
    features: Tensor  # They are of those rows.

    def __init__(self, problem_of: ProblemOf, config: Json, data: Data) -> None:
        how = "net=trees grows trees" if config["net"]["name"] == "trees" else "optim=lbfgs solves the head"
        cure = "Use net=tabm." if config["net"]["name"] == "trees" else "Use optim=adamw."
        if config["task"].get("module"):
            raise LadleError(f"{how}, so the step of task.module would never run. {cure}")
        self.problem = problem_in(problem_of, config, data)
        super().__init__(config, data, self.problem.monitors)
        reseed(CPU, config["seed"])
        self.spec, self.net = self.problem.spec, self.problem.build_net(self.problem.spec, config["net"]).eval()
        self.state = nn.ModuleDict({"net": self.net})
        if not self.net.encoder.frozen or config["losses"] or config["ramps"] or config.get("teacher", {}).get("path"):
            raise LadleError(f"{how} of a frozen encoder, with no teacher, ramps or losses of your own. {cure}")
        data.fit_statistics(self.net)

    @abstractmethod
    def tune(self) -> None:
        """Pick the settings that are left open, by cross-validation on `rows`."""

    @abstractmethod
    def fit(self, rows: Array) -> Json:
        """Fit the net's head on some of the rows, and return the settings that `tune` has picked."""

    @abstractmethod
    def cross_validate(self, folds: Array) -> Tensor:
        """Return the outputs for those training rows that have a fold, each from a head that has not seen it."""

    def prepare(self) -> None:
        self.data.cache_features(self.net.encoder, torch.device(self.settings.device_type))

    def load_features(self) -> None:
        data = self.data
        self.prepare()
        assert data.features is not None
        self.rows = np.union1d(data.dataset.rows("train"), data.dataset.rows("val"))
        self.features = torch.from_numpy(data.features.of(self.rows))
        self.net.cpu()

    def places(self, rows: Array) -> Array:
        return np.searchsorted(self.rows, rows)

    @torch.no_grad()
    def train(self, folder: Path, loggers: Loggers) -> None:
        start = time.monotonic()
        self.load_features()
        self.tune()
        self.picked = self.fit(self.data.dataset.rows("train"))
        self.seconds = time.monotonic() - start

    def restore(self, folder: Path, last: bool = False) -> Json:
        if not len(val := (data := self.data.dataset).rows("val")):
            return self.results({}, self.seconds)
        outputs = self.data.outputs_of(self.net, Chunker(CPU, pass_size(data.codec, CPU)), val)
        return self.results(self.problem.scores_of(data, val, outputs) | self.own_metrics("val"), self.seconds)

    @torch.no_grad()
    def refit(self, model: Model) -> Json:
        if self.data.has_validation:
            self.fit(self.rows)
            model.net.load_state_dict(self.net.state_dict())
        return {"head": self.picked | {"items": len(self.rows)}}
