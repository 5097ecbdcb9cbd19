"""Boosted trees, which are the baseline for a table."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from ladle.core.predictor import Predictor, shuffled
from ladle.data import Array, Classes, Tags
from ladle.tensors import Dataset

MOST_ITEMS = 200_000
MOST_INPUTS_TIMES_OUTPUTS = 5000  # Past this, a linear model is the baseline.
NEVER = 1e-13  # The probability of a class that the trees have not seen.


class Trees:
    """These are scikit-learn's trees with its default settings, except that a small table gets smaller leaves."""

    @staticmethod
    def suit(data: Dataset) -> bool:
        outputs = len(getattr(data.spec.target, "names", ()))
        size = len(data.codec.blank()) * outputs
        return bool(data.codec.columns) and outputs <= 100 and size <= MOST_INPUTS_TIMES_OUTPUTS

    def fit(self, data: Dataset, train: Array, val: Array) -> Predictor:
        boosted = partial(_boosted, data, shuffled(train, MOST_ITEMS))
        if isinstance(data.spec.target, Classes):
            probabilities = boosted(data.targets, len(data.spec.classes))
            return Predictor("trees", lambda rows: torch.from_numpy(probabilities(rows)).log().float())
        are_tags = isinstance(data.spec.target, Tags)
        each = [boosted((own > 0).astype(int), classes=2) if are_tags else boosted(own) for own in data.targets.T]

        def outputs(rows: Array) -> torch.Tensor:
            columns = torch.from_numpy(np.column_stack([own(rows) for own in each]))
            return (columns[:, 1::2].logit(1e-7) if are_tags else columns).float()

        return Predictor("trees", outputs)


def _boosted(data: Dataset, train: Array, wanted: Array, classes: int | None = None) -> Callable[[Array], Array]:
    """Return a function from rows to each class's probability, or without `classes` to a number."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    inputs = data.store.array[train]
    used = ~np.isnan(inputs).all(axis=0)
    is_category = np.array([place.kind == "category" for column in data.codec.columns for place in column.places])
    settings = {"categorical_features": is_category[used], "min_samples_leaf": min(20, len(train) // 10 + 1)}
    given = inputs[:, used], wanted[train], data.weights(train).numpy() if data.index.weights else None
    if classes is None:
        regressor = HistGradientBoostingRegressor(**settings, random_state=0).fit(*given)
        return lambda rows: regressor.predict(data.store.array[rows][:, used])

    seen, counts = np.unique(wanted[train], return_counts=True)
    classifier = HistGradientBoostingClassifier(
        **settings,
        random_state=0,
        early_stopping="auto" if counts.min() > 1 else False,  # It splits each class.
    )
    if len(seen) > 1:
        classifier.fit(*given)

    def probabilities(rows: Array) -> Array:
        found = np.full((len(rows), classes), NEVER)
        found[:, seen] += classifier.predict_proba(data.store.array[rows][:, used]) if len(seen) > 1 else 1
        return found

    return probabilities
