"""Linear models of plain values, or of a text's TF-IDF. They are the baselines of whatever is not a table."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladle.core.predictor import Predictor, shuffled
from ladle.data import Array, by_class
from ladle.evaluation.linear import MOST_ITEMS, LinearView, linear_view
from ladle.tensors import Dataset

ITERATIONS_EACH = 30  # Each fit starts from the one before.
NEVER = -30.0  # The logit of a class that the model has not seen.

Score = Callable[[Tensor, Array], float]  # It takes the outputs for some rows, and those rows. Higher is better.


@dataclass(frozen=True)
class Logistic:
    """Fit a logistic regression, with the regularisation that has the highest `score`."""

    score: Score

    def fit(self, data: Dataset, train: Array, val: Array) -> Predictor:
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        def logits_of(linear: LogisticRegression, inputs: Array) -> Tensor:
            margins, logits = linear.decision_function(inputs), torch.full((inputs.shape[0], classes), NEVER)
            margins = np.column_stack([np.zeros_like(margins), margins]) if margins.ndim == 1 else margins
            logits[:, linear.classes_] = torch.from_numpy(margins).float()
            return logits

        of_each = [rows[:5] for rows in by_class(train, data.targets)]  # A plain sample could miss a rare class.
        train, view = np.union1d(shuffled(train, MOST_ITEMS), np.concatenate(of_each)), linear_view(data)
        solver, classes = LogisticRegression(max_iter=ITERATIONS_EACH, warm_start=True), len(data.spec.classes)
        given = view.transformer.fit_transform(view.features(train)), data.targets[train], data.weights(train).numpy()
        # NumPy and SciPy each bring a thread pool, and the two fight over the cores when they take turns.
        with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
            fits = [copy.deepcopy(solver.set_params(C=strength).fit(*given)) for strength in view.strengths]
        return _best(view, [partial(logits_of, one) for one in fits], self.score, val)


@dataclass(frozen=True)
class Ridge:
    """Fit a ridge regression, with the penalty that has the highest `score`.

    Each of `scales` has the values to fit, for all items, and the function that turns fitted ones into outputs.
    """

    scales: list[tuple[Array, Callable[[Array], Array]]]
    score: Score

    def fit(self, data: Dataset, train: Array, val: Array) -> Predictor:
        from sklearn import linear_model

        def outputs_of(linear: linear_model.Ridge, undo: Callable[[Array], Array], inputs: Array) -> Tensor:
            return torch.from_numpy(undo(linear.predict(inputs).reshape(inputs.shape[0], -1).astype(np.float32)))

        view, train = linear_view(data), shuffled(train, MOST_ITEMS)
        inputs = view.transformer.fit_transform(view.features(train))
        with warnings.catch_warnings(action="ignore"):  # Some fits are ill-conditioned, and validation weeds them out.
            fits = [
                (linear_model.Ridge(penalty, tol=1e-3).fit(inputs, wanted[train].astype(inputs.dtype)), undo)
                for wanted, undo in self.scales
                for penalty in view.penalties
            ]
        return _best(view, [partial(outputs_of, *one) for one in fits], self.score, val)


def _best(view: LinearView, fits: list[partial[Tensor]], score: Score, val: Array) -> Predictor:
    """Return the best on validation data of some functions of the view's features."""
    held_out = view.transformer.transform(view.features(val := shuffled(val, MOST_ITEMS)))
    best = max(fits, key=lambda one: score(one(held_out), val))

    def outputs(rows: Array) -> Tensor:
        parts = np.array_split(rows, len(rows) // MOST_ITEMS + 1)
        return torch.cat([best(view.transformer.transform(view.features(part))) for part in parts])

    return Predictor(view.name, outputs)
