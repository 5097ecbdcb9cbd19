"""Ladle's classifier and regressor as estimators of scikit-learn."""

import contextlib
import logging
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ladle.console import captured, log
from ladle.data import Array, Reading, Text
from ladle.data.items import as_items
from ladle.data.sources.tables.columns import Columns
from ladle.data.sources.tables.grid import Frame, Grid, Series
from ladle.errors import LadleError, listed
from ladle.inference import Model, Records
from ladle.media import has_media_suffix
from ladle.runs.api import request_for
from ladle.runs.lifecycle import untested_model
from ladle.tasks import load

ONE_FIT = threading.Lock()  # A fit sets the seed and the cache of the whole process, so threads take turns.


class UnusableData(LadleError, ValueError):
    """scikit-learn expects a ValueError for data or parameters that cannot be used."""


@dataclass(frozen=True)
class _Column:
    """This presents a column of an array as that of a frame."""

    values: Array
    dtype: object = None

    def to_list(self) -> list[object]:
        return self.values.tolist()

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.values


class _Table:
    """This presents a frame or an array as a table with given names, whose cells may be gaps or words."""

    def __init__(self, X: Frame | Array, names: Sequence[str]) -> None:
        own = [X[name] for name in X.columns] if isinstance(X, Frame) else [*map(_Column, X.T)]
        # With one more column, a row of nothing but gaps is still a row.
        self._own = dict(zip(names, own, strict=True)) | {"(filled)": _Column(np.ones(np.shape(X)[0]))}  # type: ignore[arg-type]
        self.columns: Sequence[object] = list(self._own)

    def __getitem__(self, name: object) -> Series:
        return cast(Series, self._own[str(name)])

    def to_numpy(self) -> Array:
        return np.column_stack([np.asarray(column) for column in self._own.values()][:-1])


class _Estimator(BaseEstimator):
    recipe: ClassVar[str]
    model_: Model

    def __init__(
        self,
        net: str = "auto",
        budget: str | None = None,
        overrides: Mapping[str, object] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.net, self.budget, self.overrides, self.random_state = net, budget, overrides, random_state

    def _fit(self, X: ArrayLike, labels: Array) -> Self:
        inputs, seed, own = self._checked(X, reset=True), self.random_state, dict(self.overrides or {})
        check_consistent_length(X, labels)
        given: dict[str, object] = {"net": self.net, "run.budget": self.budget, "data.force_labels": True}
        given["seed"] = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31))
        with ONE_FIT, _as_an_estimator(f"Cannot fit {type(self).__name__} (n_samples={len(labels)})."):
            if isinstance(inputs, _Table) and "data.input" not in own:
                given["data.input"] = _input_columns(inputs, own)
            self.model_ = untested_model(*request_for(self.recipe, (inputs, labels), given | own))
        self.model_.uses_cache = False
        return self

    def _checked(self, X: ArrayLike, reset: bool) -> _Table | Array:
        """Return anything with rows and columns as a table. Texts, paths, images and series stay an array."""
        if isinstance(X, Frame):
            rows = validate_data(self, X, reset=reset, skip_check_array=True)
        elif np.ndim(cells := np.asarray(X, object if isinstance(X, list) else None)) == 1 and _has_words(cells):
            if reset:
                self.takes_paths_ = any(isinstance(item, Path) for item in as_items(cells.tolist()))
            kind = Path if getattr(self, "takes_paths_", False) else Text
            return np.fromiter((kind(cell) if isinstance(cell, str) else cell for cell in cells), object)
        else:
            rows = validate_data(self, X, reset=reset, dtype=None, allow_nd=True, ensure_all_finite="allow-nan")
            if (rows := rows if _has_words(rows) or rows.ndim > 2 else rows.astype(float)).ndim > 2:
                return rows
        return _Table(rows, getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))

    def _answers(self, X: ArrayLike, **options: bool) -> Records:
        check_is_fitted(self)
        with _as_an_estimator("Cannot predict."):
            found = self.model_.predict(self._checked(X, reset=False), **options)
        if len(failed := np.flatnonzero(found["error"] != "")):
            raise UnusableData(f"Cannot predict for row {failed[0]}: {found['error'][failed[0]]}.")
        return found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, object]:
        """A model is pickled as the files of its folder."""
        state = dict(super().__getstate__())
        if "model_" in state:
            with tempfile.TemporaryDirectory(prefix="ladle-") as folder:
                self.model_.write(place := Path(folder, "model"))
                files = filter(Path.is_file, place.rglob("*"))
                state["model_"] = {file.relative_to(place).as_posix(): file.read_bytes() for file in files}
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            with tempfile.TemporaryDirectory(prefix="ladle-") as folder:
                for name, content in cast(dict[str, bytes], state["model_"]).items():
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).write_bytes(content)
                self.model_ = load(folder, trust_code=True)  # Whoever opens a pickle trusts it with code already.
            self.model_.uses_cache = False


class Classifier(ClassifierMixin, _Estimator):
    """Fit what `recipe=classifier` would, on a frame, an array, or a list of texts or paths.

    Args:
        net: It is `auto` to race the candidates, or else the one to fit, such as `trees`.
        budget: It is the most time that a fit may take, such as `"2minutes"`.
        overrides: They are further keys of the config, such as `{"task.min_recall": 0.9}`.
        random_state: It is the seed.
    """

    recipe = "classifier"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_classification_targets(labels := column_or_1d(_targets(y), warn=True))
        self.classes_, places = np.unique(labels, return_inverse=True)
        return self._fit(X, self.classes_.astype(str)[places])

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's class. Of two uneven classes, the rare one is answered from a threshold on."""
        labels, places = self._answers(X)["label"], {name: at for at, name in enumerate(self.classes_.astype(str))}
        return self.classes_[[places[label] for label in labels]]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return calibrated probabilities, in the order of `classes_`."""
        probs = self._answers(X, probs=True)["probs"].astype(float)
        probs = probs[:, [self.model_.classes.index(name) for name in self.classes_.astype(str)]]
        return probs / probs.sum(axis=1, keepdims=True)


class Regressor(RegressorMixin, _Estimator):
    """Fit what `recipe=regressor` would, for one target or several. It takes the arguments of `Classifier`."""

    recipe = "regressor"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values = _targets(y).astype(float)
        self.target_shape_ = values.shape[1:]
        return self._fit(X, values)

    def predict(self, X: ArrayLike) -> Array:
        return self._columns(self._answers(X), "prediction")

    def predict_interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the low and the high ends between which nine in ten true values lie."""
        return self._columns(found := self._answers(X), "low"), self._columns(found, "high")

    def _columns(self, found: Records, ending: str) -> Array:
        columns = [found[name] for name in found.dtype.names or () if name.endswith(ending)]
        return np.column_stack(columns).astype(float).reshape(-1, *self.target_shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@contextlib.contextmanager
def _as_an_estimator(failure: str) -> Iterator[None]:
    """Keep quiet about all but warnings, and raise the kind of error that scikit-learn expects."""
    try:
        with captured() as records:
            yield
    except LadleError as error:
        raise UnusableData(f"{failure} {error}") from error
    for record in records:
        if record.levelno >= logging.WARNING:
            log.handle(record)


def _input_columns(table: _Table, overrides: Mapping[str, object]) -> list[str]:
    """Return every column, whatever it is called, but those that have another job or hold names that never recur."""
    typed = Columns(grid := Grid.of_frame(table), Reading())
    others = [overrides.get("data.weight"), overrides.get("data.group")]
    inputs, unique = list[str](), list[str]()
    for at, (name, cells) in enumerate(zip(grid.header[:-1], grid.columns, strict=False)):
        if name not in others and (given := overrides.get(f"data.columns.{name}")) != "ignore":
            is_unique = not given and typed.content(at) == "name" and not any(map(has_media_suffix, cells.sample))
            (unique if is_unique else inputs).append(name)
    if unique and inputs:
        log.warning(f"Leaving out {listed(unique)}, whose words hardly recur. data.columns.NAME=text keeps one.")
    return inputs or unique


def _targets(y: ArrayLike | None) -> Array:
    if y is None:
        raise UnusableData("This estimator requires y to be passed, but the target y is None.")
    return check_array(y, ensure_2d=False, dtype=None, input_name="y")


def _has_words(array: Array) -> bool:
    return array.dtype.kind in "UO" and not all(isinstance(cell, int | float | np.number) for cell in array.flat)
