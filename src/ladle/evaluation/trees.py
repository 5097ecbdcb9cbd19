"""Boosted trees, which are the baseline for a table."""

from collections.abc import Callable

import numpy as np

from ladle.data import Array
from ladle.tensors import Dataset

MOST_ITEMS = 200_000
MOST_INPUTS_TIMES_OUTPUTS = 5000  # Past this, a linear model is the baseline.
NEVER = 1e-13  # The probability of a class that the trees have not seen.


def suit_trees(data: Dataset) -> bool:
    outputs = len(getattr(data.spec.target, "names", ()))
    return (
        bool(data.codec.columns) and outputs <= 100 and len(data.codec.blank()) * outputs <= MOST_INPUTS_TIMES_OUTPUTS
    )


def boosted_trees(data: Dataset, wanted: Array, classes: int | None = None) -> Callable[[Array], Array]:
    """From rows to each class's probability, or without `classes` to a number. `wanted` has each item's own.

    They are scikit-learn's, with its default settings, except that a small table gets smaller leaves.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    train = data.sample("train", MOST_ITEMS)
    inputs = data.store.array[train]
    used = ~np.isnan(inputs).all(axis=0)
    is_category = np.array([column.kind == "category" for column in data.codec.columns for _ in range(column.width)])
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
