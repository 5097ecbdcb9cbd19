"""A model of several inputs has to beat the best of them alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import torch

from ladle.core.predictor import Predictor
from ladle.core.supervised.scorer import Scorer, T
from ladle.data import Spec
from ladle.data.codecs.vectors import VectorCodec
from ladle.data.items import VALUES
from ladle.inference.features import CachedFeatures, cached_features
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.joint import JointEncoder
from ladle.tensors import Dataset

Frozen = tuple[Encoder, torch.device, CachedFeatures]  # An encoder, its device, and the features that it has given.


def best_single_input(scorer: Scorer[T], data: Dataset, frozen: Frozen | None) -> Predictor:
    """Fit the task's baseline on each input, and return the one that is best on validation data."""
    train, val = data.rows("train"), data.rows("val")
    fits = [
        replace(scorer, data=own).baseline().fit(own, train, val)._replace(name=f"{name} alone")
        for name, own in _views(data, frozen)
    ]
    return max(fits, key=lambda fit: max(scorer.on_training_items(fit.outputs(val), val).values()))


def _views(data: Dataset, frozen: Frozen | None) -> Iterator[tuple[str, Dataset]]:
    """Yield the values, each text as it is, and each text or file as its frozen encoder's features."""
    for name, codec in data.spec.inputs.items():
        if codec.layout == "tokens" or frozen is None or (name == VALUES and codec.shape[0]):
            yield "columns" if name == VALUES else name, data.of_input(name)
    if frozen is None:
        return
    encoder, device, pooled = frozen
    joint = cast(JointEncoder, encoder.body)
    features = np.zeros((len(data.index), joint.features), np.float32)
    features[pooled.rows] = pooled.values
    if len(test := data.rows("test")) and not pooled.has(test):
        features[test] = cached_features(data, test, encoder, device).values
    for name, part in joint.parts.items():
        own = features[:, part.features]
        yield (
            name,
            replace(
                data,
                spec=Spec(VectorCodec(shape=own.shape[1:]), data.spec.target),
                store=replace(data.store, array=own),
            ),
        )
