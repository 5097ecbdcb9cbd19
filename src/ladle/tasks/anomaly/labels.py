"""Which labels mean that an item is good. Any other names a kind of defect."""

import re
from collections.abc import Collection

import numpy as np

from ladle.data import Array, Dataset, Index
from ladle.errors import LadleError, listed, unknown

GOOD = re.compile(
    r"good|normal|ok|nominal|healthy|pass|0|false|(no|non|not)[ _-]?defect(s|ive)?|defect[ _-]?free", re.I
)


def good_labels(index: Index, given: Collection[str]) -> tuple[str, ...]:
    """By the user's word, else by their names, else those of a given training split, if other splits have more."""
    for label in set(given) - set(index.classes):
        raise unknown("label in data.good", label, index.classes)
    if given or (len(index.classes) < 2 and not any(index.splits)):
        return tuple(given) or index.classes
    trained = {label for label, split in zip(index.labels, index.splits, strict=True) if split in ("", "train")}
    if named := tuple(filter(GOOD.fullmatch, index.classes)):
        return named
    if len(trained) == 1 or set(index.classes) - trained:
        return tuple(label for label in index.classes if label in trained)
    raise LadleError(
        f"Which of the labels {listed(index.classes)} mean that an item is good? Name them as data.good=NAME or "
        "data.good=[A,B]. If all items are good, set data.label=none."
    )


def is_defective(data: Dataset) -> Array:
    """For each item. The spec's classes are the good labels, and without any, the usual names hold."""
    good = {"", *(data.spec.classes or filter(GOOD.fullmatch, data.index.classes))}
    if good.isdisjoint(data.index.classes):  # Other data may call its good items something else.
        good.update(filter(GOOD.fullmatch, data.index.classes))
    return np.array([label not in good for label in data.index.labels])
