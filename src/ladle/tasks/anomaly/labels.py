"""Which labels mean that an item is good. Any other names a kind of defect."""

import re
from collections.abc import Collection

from ladle.data import Array, Index, Reading
from ladle.data.labels import among
from ladle.data.sources.split_names import split_of_folder
from ladle.errors import LadleError, listed, unknown
from ladle.evaluation.alarms import GOOD, GOOD_WORDS
from ladle.tensors import Dataset

FLAG = re.compile(
    r"(is|has|machine)?[ _-]?(anomal(y|ous)|outlier|fraud|defect(ive)?|fault(y)?|fail(ure|ed)|attack)", re.I
)


def good_labels(index: Index, given: Collection[str]) -> tuple[str, ...]:
    """The given ones, or else the usual names and a label that all training items share. Unlabelled items are good."""
    _refuse_several_products(index)
    if missing := set(given) - set(index.classes):
        raise unknown("label in data.good", min(missing), index.classes)
    if given:
        return tuple(given)
    trained = {label for label, split in zip(index.labels, index.splits, strict=True) if split in ("", "train")}
    if len(trained) == 1 and "" not in trained:
        return tuple(label for label in index.classes if label in trained or GOOD_WORDS.fullmatch(label))
    if (named := tuple(filter(GOOD.fullmatch, index.classes))) or "" in trained:
        return named
    raise LadleError(
        f"Which of the labels {listed(index.classes)} mean that an item is good? Name them as data.good=NAME or "
        "data.good=[A,B]. If all items are good, set data.label=none."
    )


def _refuse_several_products(index: Index) -> None:
    """Refuse folders such as `bolt/test/crack/`, where the labels would be the products and not the defects."""
    tested = (name.split("/") for name, split in zip(index.names, index.splits, strict=True) if split == "test")
    products = sorted(
        {path[0] for path in tested if len(path) > 3 and split_of_folder(path[1]) and GOOD.fullmatch(path[2])}
    )
    if len(products) > 1 and index.root:
        raise LadleError(
            f"The data holds several products ({listed(products)}), and a model is for one. "
            f"Give its folder, such as data.path={index.root / products[0]}."
        )


def refuse_label_among_inputs(index: Index) -> None:
    """If a column that marks the anomalies were taken as an input, they would be remembered as good."""
    reading = index.reading or Reading()
    for column in reading.saved or ():
        if reading.label is None and FLAG.fullmatch(str(column.name)):
            raise LadleError(
                f"The column {column.name} seems to mark the anomalies. If so, name it as data.label. "
                "If it is an input like the others, set data.label=none."
            )


def is_defective(data: Dataset) -> Array:
    """For each item. The spec's classes are the good labels. Data that has none of them may use any usual name."""
    good = set(data.spec.classes).intersection(data.index.classes) or set(filter(GOOD.fullmatch, data.index.classes))
    return ~among(data.labels, ["", *good])
