"""A model has to beat a simple learner: boosted trees for a table, and otherwise a linear model of the plain values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from torch import Tensor

from ladle.console import muted
from ladle.core.supervised.data import SupervisedData
from ladle.data import SKIPPED, Array, Spec, by_class
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import VALUES
from ladle.files import Json
from ladle.inference import Chunker, pass_size
from ladle.inference.features import cached_features
from ladle.learners import Learner
from ladle.learners.head import CPU, Data, HeadLearner
from ladle.loggers import Loggers
from ladle.nets.encoders.joint import JointEncoder
from ladle.settings import defaults
from ladle.tensors import Dataset

MOST_ITEMS = {"trees": 200_000, "linear": 10_000}
MOST_OUTPUTS_OF_TREES, MOST_INPUTS_TIMES_OUTPUTS = 100, 5000
USUAL_TREES = {"rounds": 100, "rate": 0.1, "leaves": 31, "leaf_items": 20, "column_share": 1.0}  # As in LightGBM.
ITERATIONS = 60

LearnerOf = Callable[[Json, Data], Learner[Data] | None]


class Baseline(NamedTuple):
    name: str
    outputs: Callable[[Array], Tensor]  # It takes rows, and returns outputs in the same form as a net's.


def suits_trees(spec: Spec) -> bool:
    """Say whether trees would take a reasonable time. Each output has its own, and each tries every column."""
    outputs = len(getattr(spec.target, "names", ()))
    return outputs <= MOST_OUTPUTS_OF_TREES and spec.codec.blank().size * outputs <= MOST_INPUTS_TIMES_OUTPUTS


def baseline_of(config: Json, spec: Spec) -> tuple[str, Json]:
    """Return the baseline's name, and a run's config with the baseline in place of its learner."""
    optim: Json
    if (codec := spec.codec.plain).columns and suits_trees(spec):
        name, net, optim = "trees", {**defaults("net/trees"), **USUAL_TREES}, {"name": "none"}
    else:
        name, net = "tfidf" if codec.layout == "tokens" else "linear", {"name": "linear"}
        optim = {**defaults("optim/lbfgs"), "iterations": ITERATIONS}
    task = config["task"] | ({"label_smoothing": 0.0} if "label_smoothing" in config["task"] else {})
    return name, config | {"net": net, "optim": optim, "task": task}


def fit_baseline(learner_of: LearnerOf[Data], config: Json, source: Data) -> Baseline:
    """Fit the baseline on the training rows. For several inputs, it is the best of them alone on validation data."""
    data = source.with_validation()
    task = defaults(f"task/{config['task']['name']}")["task"]
    config = config | {"task": task, "losses": {}, "ramps": {}, "metrics": {}, "teacher": {}}
    if not isinstance(data.codec, RowCodec):
        return _fitted(learner_of, config, source, data.plain)[1]
    each = ((name, *_fitted(learner_of, config, source, own)) for name, own in _single_inputs(data, source))
    name, _, best = max(each, key=lambda one: one[1])
    return best._replace(name=f"{name} alone")


@muted()
def _fitted(learner_of: LearnerOf[Data], config: Json, source: Data, data: Dataset) -> tuple[float, Baseline]:
    """Return the baseline of one input, after its validation score."""
    name, config = baseline_of(config, data.spec)
    train, val = data.rows("train"), data.sample("val", MOST_ITEMS["linear"])
    of_each = [rows[:5] for rows in by_class(train, data.targets)] if data.targets.ndim == 1 else []  # Rare classes.
    splits = np.full(len(data.index), SKIPPED)
    splits[np.concatenate([data.sample("train", MOST_ITEMS[config["net"]["name"]]), *of_each])] = "train"
    splits[val] = "val"
    own = source.with_dataset(replace(data, splits=splits), net=config["net"], fold=None)
    learner = cast(HeadLearner[Data], learner_of(config, own))
    learner.train(Path(), Loggers(Path()))
    score = learner.monitors[learner.monitor] * learner.restore(Path())["val"][learner.monitor]
    return score, Baseline(name, partial(own.outputs_of, learner.net, Chunker(CPU, pass_size(data.codec, CPU))))


def _single_inputs(data: Dataset, source: SupervisedData) -> Iterator[tuple[str, Dataset]]:
    """Yield the values, each text as it is, and each text or file as its frozen encoder's features."""
    for name, codec in data.spec.inputs.items():
        if codec.layout == "tokens" or source.frozen_encoder is None or (name == VALUES and codec.shape[0]):
            yield "columns" if name == VALUES else name, data.of_input(name).plain
    if source.frozen_encoder is None:
        return
    encoder, device, pooled = source.frozen_encoder
    joint = cast(JointEncoder, encoder.body)
    features = np.zeros((len(data.index), joint.features), np.float32)
    features[pooled.rows] = pooled.values
    if len(test := data.rows("test")) and not pooled.has(test):
        features[test] = cached_features(data, test, encoder, device).values
    for name, part in joint.parts.items():
        own = features[:, part.features]
        spec = Spec(VectorCodec(shape=own.shape[1:]), data.spec.target)
        yield name, replace(data, spec=spec, store=replace(data.store, array=own))
