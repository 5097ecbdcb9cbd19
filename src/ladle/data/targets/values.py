"""This target gives each item one number, or several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ladle.console import log
from ladle.data.index import Index
from ladle.data.items import Array
from ladle.data.labels import entries_of
from ladle.data.privacy import pooled
from ladle.data.sources.tables import numbers
from ladle.data.sources.tables.cells import Cells
from ladle.data.sources.tables.columns import holds_numbers
from ladle.data.store import DecodeOnDemand
from ladle.data.table import Column, origin_of
from ladle.data.targets import Encoded, LabelTarget
from ladle.errors import LadleError, listed

MOST_VALUES = 1000
SKEWED = 1.0  # The skewness past which a target that is never negative is predicted through its logarithm.
COVERAGE = 0.9
LEAST_FOR_COVERAGE = 19  # With fewer items, their worst errors are exceeded too often, and Student's t is used.
MOST_STRATA = 10
LEAST_STRATUM = 20


@dataclass(frozen=True)
class Values(LabelTarget):
    """Values are stored in their own units less any `origins`, and a gap is NaN. Tuples have an entry for each name."""

    names: tuple[str, ...]
    decimal_mark: str = ""  # This is the decimal mark of the training table's labels.
    units: tuple[str, ...] = ()  # This and `per_cent` are as in a `Column`.
    per_cent: tuple[int, ...] = ()
    origins: tuple[float, ...] = ()  # They are for values that float32 could not tell apart, such as Unix times.
    # These statistics come from the training split.
    means: tuple[float, ...] = ()
    stds: tuple[float, ...] = ()
    least: tuple[float, ...] = ()  # This and `greatest` are each the mean of a few items.
    greatest: tuple[float, ...] = ()
    skewed: tuple[bool, ...] = ()
    # The ends of the 90% interval, from validation data. They are added to a prediction, or if skewed multiply it.
    below: tuple[float, ...] = ()
    above: tuple[float, ...] = ()

    calibration = ("below", "above")

    @classmethod
    def infer(cls, index: Index) -> Self:
        if not (rows := [entries_of(label) for label in index.sample(index.labels) if label]):
            raise LadleError(f"{index.origin} has no labels. {index.how_to_label}")
        width = int(np.bincount([len(row) for row in rows]).argmax())
        if width > MOST_VALUES:
            raise LadleError(f"{index.origin} has {width:,} numbers to predict, and the limit is {MOST_VALUES:,}.")
        stem = next(iter(index.label_names), "label")
        numbered = [stem] if width == 1 else [f"{stem}{place}" for place in range(width)]
        names = tuple(index.label_names if len(index.label_names) == width and not index.class_order else numbered)
        each = _cells(index.labels, width) if width else []
        if index.class_order or not each or not all(map(holds_numbers, each)):
            raise LadleError(
                f"The labels of {index.origin} are not numbers to predict, but such as {listed(index.classes, 3)}. "
                f"{index.how_to_label} For classes or tags, use recipe=classifier."
            )
        written = [numbers.notation(Column(name, "number"), cells) for name, cells in zip(names, each, strict=True)]
        if units := [f"{column.name} in {unit}" for column in written if (unit := numbers.unit_name(column.unit))]:
            log.info(f"The answers and their errors give {listed(units)}.")
        per_cent = tuple(100 if index.in_per_cent else column.per_cent for column in written)
        values = cls(names, _mark(index, ""), tuple(column.unit for column in written), per_cent)
        origins = tuple(map(origin_of, np.array(index.sample(list(values._read(index)))).T))
        return replace(values, origins=origins if any(origins) else ())

    def classes_in(self, label: str) -> list[str]:
        return []

    def _read(self, index: Index) -> Array:
        mark = _mark(index, self.decimal_mark)
        written = zip_longest(_cells(index.labels, len(self.names)), self.units, self.per_cent)
        columns = (
            (cells, Column("", "number", mark, unit=unit or "", per_cent=scale or 1)) for cells, unit, scale in written
        )
        return np.column_stack([numbers.read_numbers(*one) for one in columns])

    def encode(self, index: Index) -> Encoded:
        with np.errstate(over="ignore"):
            values = (self._read(index) - (self.origins or 0)).astype(np.float32)
        return Encoded(np.where(np.isfinite(values), values, np.nan))

    def restored(self, values: ArrayLike) -> Array:
        """Return stored or predicted values as the user knows them."""
        return np.asarray(values) + self.origins if self.origins else np.asarray(values)

    def fitted(self, encoded: Array | DecodeOnDemand, train: Array) -> Self:
        values = encoded[train].astype(np.float64)
        means, stds, least, greatest = values.mean(axis=0), values.std(axis=0), values.min(axis=0), values.max(axis=0)
        if constant := np.array(self.names)[least == greatest].tolist():
            raise LadleError(f"All training items have the same {listed(constant)}, so there is nothing to learn.")
        skewed = (least >= 0) & ((((values - means) / stds) ** 3).mean(axis=0) > SKEWED)
        if skewed.any():
            log.info(f"The net predicts the logarithm of {listed(np.array(self.names)[skewed])}, for it is skewed.")
        least, greatest = np.column_stack([pooled(own)[[0, -1]] for own in values.T])
        statistics = (tuple(each.tolist()) for each in (means, stds, least, greatest, skewed))
        return type(self)(self.names, self.decimal_mark, self.units, self.per_cent, self.origins, *statistics)

    def calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Set the intervals by split conformal prediction. Each end gets half of the miss rate, `1 - COVERAGE`."""
        outputs, truth = np.asarray(outputs), np.asarray(truth)
        count, exact = len(truth), np.array(self.skewed, np.float32)  # An interval always holds its prediction.
        misses = np.sort(np.where(self.skewed, truth / np.where(self.skewed, outputs, 1), truth - outputs), axis=0)
        rank = min(count, math.ceil((count + 1) * (1 + COVERAGE) / 2))
        below, above = np.minimum(misses[count - rank], exact), np.maximum(misses[rank - 1], exact)
        return replace(self, below=tuple(below.tolist()), above=tuple(above.tolist())).widened(outputs, truth, count)

    def widened(self, outputs: ArrayLike, truth: ArrayLike, count: int) -> Self:
        if count >= LEAST_FOR_COVERAGE:
            return self
        from scipy.special import stdtrit

        errors = (np.asarray(truth) - np.asarray(outputs)) / np.where(self.skewed, np.asarray(outputs), 1)
        reach = stdtrit(count, (1 + COVERAGE) / 2) * np.sqrt(np.square(errors).mean(axis=0))
        exact = np.array(self.skewed, float)
        below, above = np.minimum(self.below, exact - reach), np.maximum(self.above, exact + reach)
        return replace(self, below=tuple(below.tolist()), above=tuple(above.tolist()))

    def calibrated_like(self, other: Self) -> Self:
        """Take the intervals of `other`. Where only one of the two is skewed, an end is converted at the mean."""

        def converted(end: float, was_ratio: bool, is_ratio: bool, mean: float) -> float:
            return end if was_ratio == is_ratio else 1 + end / mean if is_ratio else (end - 1) * mean

        below, above = (
            tuple(map(converted, ends, other.skewed, self.skewed, self.means)) for ends in (other.below, other.above)
        )
        return replace(self, below=below, above=above)

    def interval(self, predictions: ArrayLike) -> tuple[Array, Array]:
        middle = np.asarray(predictions)
        ends = (np.array(end, middle.dtype) for end in (self.below, self.above))
        low, high = (np.where(self.skewed, middle * end, middle + end) for end in ends)
        return np.where((np.array(self.least) >= 0) & (middle >= 0), low.clip(min=0), low), high

    def strata(self, index: Index) -> Array:
        """Return each item's quantile bin of the first number. Grouped data is not stratified."""
        first = np.asarray(self.encode(index).array)[:, 0]
        if any(index.groups) or not len(known := first[~np.isnan(first)]):
            return super().strata(index)
        bins = int(np.clip(len(known) // LEAST_STRATUM, 1, MOST_STRATA))
        return np.searchsorted(np.quantile(known, np.arange(1, bins) / bins), first)

    def is_labelled(self, encoded: Array) -> Array:
        return ~np.isnan(encoded.sum(axis=1))

    def columns(self, outputs: ArrayLike) -> dict[str, Array]:
        parts = dict(
            zip(("prediction", "low", "high"), map(self.restored, (outputs, *self.interval(outputs))), strict=True)
        )
        prefixes = [f"{name}_" for name in self.names] if len(self.names) > 1 else [""]
        return {prefix + key: part[:, place] for place, prefix in enumerate(prefixes) for key, part in parts.items()}


def _cells(labels: Sequence[str], width: int) -> list[Cells]:
    """Return a column for each of the numbers in a label. A label with more or fewer is a gap."""
    rows = [row if len(row := entries_of(label)) == width else [""] * width for label in labels]
    return [Cells(list(own)) for own in zip(*rows, strict=True)]


def _mark(index: Index, saved: str) -> str:
    """Return the decimal mark of some labels. Where they were stored as numbers, they show none."""
    if given := numbers.MARKS.get(index.reading.decimal or "") if index.reading else None:
        return given
    cells = Cells([entry for label in index.classes for entry in entries_of(label)])
    return (
        ""
        if index.has_stored_numbers
        else numbers.decimal_mark(cells, saved, set(index.decimal_mark), "", index.origin)
    )
