"""Find wrong labels: each is judged by a linear probe that has not seen it."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.data import Array
from ladle.data.splits.folds import draw_folds, first_folds, kept_together
from ladle.evaluation import probe
from ladle.tensors import Dataset

FOLDS = 5
TUNING_ITEMS, TUNING_HELD_OUT = 3000, 400
ITERATIONS = 60


class LabelIssues(NamedTuple):
    """Each array has an entry for every audited item, with the most doubtful label first."""

    rows: Array
    suggested: Array  # The place of the likeliest class.
    scores: Array  # The probability of the likeliest other class, less that of the label: from -1 to 1.


def find_label_issues(data: Dataset, rows: Array, features: Tensor) -> LabelIssues:
    truth, classes = data.truth(rows), len(data.spec.classes)
    together = kept_together(data.copies[rows], np.array(data.index.groups)[rows])  # No copy vouches for its twin.
    folds = draw_folds(truth.numpy(), together, FOLDS, seed=0)

    def loss_of(places: Array) -> probe.Loss:
        return lambda scores: F.cross_entropy(scores, truth[places])

    matrix, bias = probe.standardised(features)[0], torch.zeros(classes)
    some = np.random.default_rng(0).permutation(len(rows))[:TUNING_ITEMS]
    penalty = probe.tune(
        [matrix[some]], lambda places: loss_of(some[places]), first_folds(folds[some], TUNING_HELD_OUT), bias, None
    ).penalty
    probs, blank = torch.empty(len(rows), classes), probe.Linear([torch.zeros(matrix.shape[1], classes)], bias)
    for fold in np.unique(folds):
        seen, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        solved = probe.solve([matrix[seen]], loss_of(seen), blank, penalty, ITERATIONS)
        probs[held] = solved.scores([matrix[held]]).softmax(dim=1)

    own = probs.gather(1, truth[:, None])[:, 0]
    scores = (probs.scatter(1, truth[:, None], -math.inf).amax(dim=1) - own).numpy()
    order = np.argsort(-scores, kind="stable")
    return LabelIssues(rows[order], probs.argmax(dim=1).numpy()[order], scores[order])
