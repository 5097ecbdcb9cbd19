"""This target gives each item any number of tags."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ladle.console import log
from ladle.data.index import Index, in_natural_order
from ladle.data.items import Array
from ladle.data.labels import entries_of, is_list
from ladle.data.store import DecodeOnDemand
from ladle.data.targets import Encoded, LabelTarget
from ladle.errors import LadleError, counted, listed

MOST_TAGS = 5000
LEAST_FOR_OWN_THRESHOLD = 10  # A tag needs this many validation items to get its own threshold.


@dataclass(frozen=True)
class Tags(LabelTarget):
    """Tags are stored as a row of 0 and 1 for each item, or of -1 for one with no label."""

    names: tuple[str, ...]
    separator: str = ""  # It separates the tags of a label that is not a list in brackets.
    shares: tuple[float, ...] = ()  # These are the shares of the training items that have each tag.
    thresholds: tuple[float, ...] = ()  # Each tag's probability threshold is set on validation data, or else is 0.5.

    calibration = ("thresholds",)

    @classmethod
    def infer(cls, index: Index, separator: str) -> Self:
        found = {tag for label in index.classes for tag in cls((), separator).classes_in(label)}
        if len(names := tuple(index.class_order) or in_natural_order(found)) > MOST_TAGS:
            raise LadleError(f"{index.origin} has {len(names):,} different tags, and the limit is {MOST_TAGS:,}.")
        log.info(f"The labels are tags, of which an item may have any number: {listed(names)}.")
        if separator and (blank := index.labels.count("")):
            log.info(f"{counted(blank, 'label is', 'labels are')} blank. That means no tags, unless a whole split is.")
        return cls(names, separator)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def classes_in(self, label: str) -> list[str]:
        parts = label.split(self.separator) if self.separator and not is_list(label) else entries_of(label)
        return [tag for tag in dict.fromkeys(part.strip() for part in parts) if tag]

    def encode(self, index: Index) -> Encoded:
        labels, which = np.unique(np.array(index.labels, object), return_inverse=True)
        places, table = (
            {name: place for place, name in enumerate(self.names)},
            np.zeros((len(labels), len(self.names)), np.int8),
        )
        for row, label in zip(table, labels.tolist(), strict=True):
            row[[places[tag] for tag in self.classes_in(label) if tag in places]] = 1
        encoded, is_blank, splits = table[which], labels[which] == "", np.array(index.splits)
        # A list says "no tags" with []. Between separators only a blank can, which it does in any labelled split.
        encoded[is_blank & ~np.isin(splits, splits[~is_blank] if self.separator else [])] = -1
        return Encoded(encoded)

    def fitted(self, encoded: Array | DecodeOnDemand, train: Array) -> Self:
        return replace(self, shares=tuple(((encoded[train].sum(axis=0) + 0.5) / (len(train) + 1)).tolist()))

    def strata(self, index: Index) -> Array:
        """Return each item's rarest tag. Grouped data is not stratified, since a group's items have many."""
        if any(index.groups):
            return super().strata(index)
        has = np.asarray(self.encode(index).array) > 0
        rarest_first = np.argsort(has.sum(axis=0), kind="stable")
        return np.where(has.any(axis=1), rarest_first[has[:, rarest_first].argmax(axis=1)], -1)

    def is_labelled(self, encoded: Array) -> Array:
        return encoded[:, 0] >= 0

    def prior(self) -> Array:
        """Return the log-odds of each tag's share. Starting at 0.5, a rare tag would waste much of a short run."""
        return np.log(np.divide(self.shares, np.subtract(1, self.shares))).astype(np.float32)

    def calibrated(self, outputs: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Return these tags with the threshold for each one's best F1. Rare tags share one, set on all tags."""
        scores, has = self.probs(outputs).astype(float), np.asarray(truth) > 0
        shared = _best_threshold(scores.ravel(), has.ravel())
        thresholds = [
            _best_threshold(own, true) if true.sum() >= LEAST_FOR_OWN_THRESHOLD else shared
            for own, true in zip(scores.T, has.T, strict=True)
        ]
        return replace(self, thresholds=tuple(thresholds))

    def probs(self, logits: ArrayLike) -> Array:
        with np.errstate(invalid="ignore"):  # An input that cannot be read has NaN.
            return np.exp(-np.logaddexp(0, -np.asarray(logits)))

    def chosen(self, probs: ArrayLike) -> Array:
        return np.asarray(probs) >= np.array(self.thresholds or 0.5, np.float32)

    def columns(self, outputs: ArrayLike) -> dict[str, Array]:
        """Return each item's tags, and the confidence of its least sure decision for or against a tag."""
        names, chosen = np.array(self.names), self.chosen(probs := self.probs(outputs))
        labels = np.array([",".join(names[row]) for row in chosen])
        return {"label": labels, "confidence": np.where(chosen, probs, 1 - probs).min(axis=1)}


def _best_threshold(scores: Array, has: Array) -> float:
    """Return the threshold with the best F1, halfway between the last item that gets the tag and the next."""
    if not has.any():
        return 0.5
    negated, place = np.unique(-scores, return_inverse=True)
    hits, answered = np.bincount(place, has).cumsum(), np.bincount(place).cumsum()
    best = int((hits / (answered + has.sum())).argmax())
    return float(-negated[best : best + 2].mean())
