"""The linear model that a classifier has to beat."""

import copy
import warnings
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladle.core.supervised.scorer import Baseline
from ladle.data import Array, by_class
from ladle.evaluation.linear import MOST_ITEMS, linear_view
from ladle.tasks.classifier.scores import scores_of
from ladle.tensors import Dataset

ITERATIONS_EACH = 30  # Each fit starts from the one before.
NEVER = -30.0  # The logit of a class that the baseline has not seen.


def linear_baseline(data: Dataset) -> Baseline:
    """Fit a logistic regression, with the regularisation that does best on validation data."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # A plain sample of a large data set could miss a rare class.
    of_each = [rows[:5] for rows in by_class(data.rows("train"), data.targets)]
    train, val = np.union1d(data.sample("train", MOST_ITEMS), np.concatenate(of_each)), data.sample("val", MOST_ITEMS)
    name, plain, transformer, strengths, _ = linear_view(data)
    inputs = transformer.fit_transform(plain(train))

    def logits_of(linear: LogisticRegression, rows: Array) -> Tensor:
        logits = torch.full((len(rows), len(data.spec.classes)), NEVER)
        for start in range(0, len(rows), MOST_ITEMS):
            part = slice(start, start + MOST_ITEMS)
            margins = linear.decision_function(transformer.transform(plain(rows[part])))
            if margins.ndim == 1:
                margins = np.column_stack([np.zeros_like(margins), margins])
            logits[part, linear.classes_] = torch.from_numpy(margins).float()
        return logits

    def score(linear: LogisticRegression) -> float:
        scores = scores_of(data.spec.target, logits_of(linear, val), data.truth(val), data.weights(val))
        return -scores["loss"] if getattr(data.spec.target, "is_uneven", False) else scores["accuracy"]

    solver = LogisticRegression(max_iter=ITERATIONS_EACH, warm_start=True)
    given = inputs, data.targets[train], data.weights(train).numpy()
    # NumPy and SciPy each bring a thread pool, and the two fight over the cores when they take turns.
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        fits = [copy.deepcopy(solver.set_params(C=strength).fit(*given)) for strength in strengths]
    return Baseline(name, partial(logits_of, max(fits, key=score)))
