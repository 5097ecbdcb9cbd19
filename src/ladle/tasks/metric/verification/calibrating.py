"""Measure the match thresholds on validation identities, or take those of a pretrained net."""

import numpy as np
import torch
from torch import Tensor

from ladle.nets.encoders.onnx.preprocessing import Preprocessing
from ladle.tasks.metric.verification.calibration import Calibration
from ladle.tasks.metric.verification.scores import best_threshold, similarities
from ladle.tasks.metric.verification.trial import Trial

MOST_ITEMS = 4000
MOST_PER_IDENTITY = 20
TABLE_ROWS = 120


def measured_calibration(trial: Trial, embeddings: Tensor, own: Preprocessing | None = None) -> Calibration:
    who = trial.identities.who
    shuffled = np.random.default_rng(0).permutation(len(who))
    in_order = shuffled[np.argsort(who[shuffled], kind="stable")]
    nth_of_identity = np.arange(len(who)) - np.searchsorted(who[in_order], who[in_order])
    chosen = in_order[np.argsort(nth_of_identity, kind="stable")][: (nth_of_identity < MOST_PER_IDENTITY).sum()]
    chosen = chosen[:MOST_ITEMS]
    differ = torch.from_numpy(who[chosen, None] < who[chosen])
    strangers = (embeddings[chosen] @ embeddings[chosen].T)[differ].sort(descending=True).values
    accepted = np.unique(np.geomspace(1, len(strangers), TABLE_ROWS).astype(int)) - 1
    return Calibration(
        best_threshold(similarities(embeddings, trial.pairs), trial.pairs.same),
        len(np.unique(who[chosen])),
        len(strangers),
        accepted.tolist(),
        (strangers[accepted].double() + 1e-6).tolist(),
        own.rates if own else None,
    )


def own_calibration(own: Preprocessing) -> Calibration:
    """Return what a pretrained net says of itself, for want of validation data."""
    assert own.threshold is not None
    return Calibration(own.threshold, identities=0, strangers=0, accepted=[0], thresholds=[-1.0], known=own.rates)
