"""`data.classes`: classify photos by the names of their classes, and correct that by whatever labels there are."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import log, nearby
from ladle.data import Array
from ladle.errors import LadleError, counted
from ladle.evaluation import probe
from ladle.files import Json, write_csv
from ladle.inference import Model
from ladle.inference.features import CachedFeatures, cached_features
from ladle.learners.linear import LinearLearner
from ladle.learners.problem import ProblemOf
from ladle.loggers import Loggers
from ladle.nets.encoders.hub.captions import directions_of
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.heads import HeadedNet
from ladle.report import Summary
from ladle.runtime.familiar import Familiar
from ladle.tasks.classifier.data import LEAST_LABELS, ClassifierData
from ladle.tasks.classifier.model import ClassifierModel

TO_LABEL = "to_label.csv"
MOST_LOOKED_AT = 300  # Of the unlabelled photos.
NAMED = 3  # The summary names so many of them.
USUAL_PENALTY = 0.03  # A few labels cannot pick one.


class NamedLearner(LinearLearner[ClassifierData]):
    """The head starts as the names' directions. The penalty is on how far the labels move it from there."""

    def __init__(self, problem_of: ProblemOf, config: Json, data: ClassifierData) -> None:
        if config["optim"].get("name") != "lbfgs":
            raise LadleError("data.classes solves the head, so it takes no setting of gradient descent.")
        super().__init__(problem_of, config, data)
        if not (isinstance(body := self.net.encoder.body, ImageEncoder) and body.is_tower and body.pooling == "pooler"):
            raise LadleError("data.classes needs a model of both images and text, such as SigLIP. Leave net as it is.")
        self.encoder = body

    def announce(self, folder: Path) -> None:
        log.info(f"Making a classifier from the names of the classes with {self.encoder.name}, in {nearby(folder)}")

    def features_of(self, rows: Array) -> CachedFeatures:
        return cached_features(self.data.dataset, rows, self.net.encoder, torch.device(self.settings.device_type))

    @property
    def unlabelled(self) -> Array:
        """Some of the rows that can be read and have no label."""
        data = self.data.dataset
        rows = np.setdiff1d(np.flatnonzero(data.targets < 0), list(data.store.errors))
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_LOOKED_AT])

    def load_features(self) -> None:
        self.rows, self.features = self.data.pool, torch.zeros(0, self.encoder.features)
        if len(self.rows):
            super().load_features()
        self.seen = self.features
        if not self.data.needs_training(self.data.dataset) and len(rows := self.unlabelled):
            self.seen = torch.cat([self.features, torch.from_numpy(self.features_of(rows).of(rows))])
        if not len(self.seen):
            raise LadleError("The data has only test photos with labels. Give the photos without their labels.")
        self.net.cpu()
        directions, projection, scale = directions_of(self.encoder, self.spec.classes)
        self.weights = scale * directions @ projection / (self.seen @ projection.T).norm(dim=1).mean()
        _, self.mean, self.scale = probe.standardised(self.seen)

    def tune(self) -> None:
        self.penalty = USUAL_PENALTY if self.solver.penalty == "auto" else self.solver.penalty

    def fit(self, rows: Array) -> Json:
        head, features = cast(nn.Linear, self.net.head), self.features[self.places(rows)]
        change = probe.Linear([torch.zeros_like(self.weights.T)], torch.zeros_like(head.bias))
        if len(rows):
            loss, by_name = self.loss_of(rows), features @ self.weights.T
            matrices: list[probe.Matrix] = [(features - self.mean) / self.scale]
            change = probe.solve(
                matrices, lambda added: loss(by_name + added), change, self.penalty, self.iterations, fits_bias=False
            )
        head.weight.copy_(self.weights + change.weights[0].T / self.scale)
        head.bias.copy_(-self.mean @ change.weights[0] / self.scale)
        return {"penalty": self.penalty}

    def train(self, folder: Path, loggers: Loggers) -> None:
        self.folder = folder
        super().train(folder, loggers)

    def refit(self, model: Model) -> Json:
        results = super().refit(model)
        if self.data.settings.fold is not None or not len(self.unlabelled):
            return results
        return results | {"to_label": self._list_to_label(model)}

    def _list_to_label(self, model: Model) -> list[str]:
        """Write a table of the photos for the user to fill in, with those most worth a label first, and name those."""
        data, rows = self.data.dataset, self.unlabelled
        logits = model.apply(
            cast(HeadedNet, model.net).from_features, torch.from_numpy(self.features_of(rows).of(rows))
        )
        guesses = {row: self.spec.classes[at] for row, at in zip(rows.tolist(), logits.argmax(dim=1), strict=True)}
        first = rows[worth_labelling(logits)].tolist()

        def cells(row: int) -> tuple[object, str, str]:
            file = item.absolute() if isinstance(item := data.index.items[row], Path) else data.index.names[row]
            return file, data.labels[row] if data.targets[row] >= 0 else "", guesses.get(row, "")

        others = (row for row in range(len(data.index)) if row not in guesses)
        write_csv(self.folder / TO_LABEL, ["file", "label", "guess"], map(cells, [*first, *others]))
        return [data.index.names[row] for row in first[:NAMED]]


def with_familiar(model: ClassifierModel, learner: NamedLearner) -> ClassifierModel:
    """Return an unscored model with what `--unfamiliar` needs, from the photos that it has looked at."""
    familiar = Familiar.fit(learner.seen[::2], learner.seen[len(learner.seen) > 1 :: 2], by_direction=True)
    return model.with_card(replace(model.card, settings={"frozen": True}, arrays=vars(familiar)))


def worth_labelling(logits: Tensor) -> Array:
    """Order items by how narrowly their answer has won, with each answer taking its turn."""
    best, answers = logits.topk(2)
    order = (best[:, 0] - best[:, 1]).argsort(stable=True)
    turns = nn.functional.one_hot(answers[order, 0]).cumsum(dim=0).gather(1, answers[order, :1])[:, 0]
    return order[turns.argsort(stable=True)].numpy()


def unscored_summary(results: Json) -> Summary:
    labels = f" and {counted(count, 'label')}" if (count := results["counts"]["train"]) else ""
    notes = [f"The model goes by the classes' names{labels}. With under {LEAST_LABELS} labels, no score is claimed."]
    return Summary({}, {}, notes, ("accuracy", 0), [("predict", "INPUT"), ("embed", "INPUT", "-o", "embeddings.npz")])


def advice(results: Json) -> list[str]:
    if "to_label" not in results:
        return []
    return [
        f"Most worth labelling: {', '.join(results['to_label'])}. Fill in the first labels of {TO_LABEL} in the "
        "run's folder, and give that file as data.path, with the same data.classes."
    ]
