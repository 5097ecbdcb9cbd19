"""The two sets of images, which are called domains, and are named as their folders."""

import re
from dataclasses import replace

from ladle.data import Array, Index
from ladle.errors import LadleError, counted, listed
from ladle.tensors import Dataset

SPLIT_AND_DOMAIN = re.compile(r"(?i:(train|val|test))(?:[_ -]|(?=[A-Z0-9]))(.+)")
LEAST_IN_A_SPLIT = 2  # Of each domain, for `kid`.


def with_domains(index: Index) -> Index:
    """Folders such as `trainA` and `test_B` name a split and a domain at once."""
    found = [match for label in index.labels if (match := SPLIT_AND_DOMAIN.fullmatch(label))]
    if len(found) < len(index) or any(index.splits):
        return index
    return replace(index, splits=[match[1].lower() for match in found], labels=[match[2] for match in found])


def require_two(index: Index) -> None:
    if len(names := index.classes) == 2:
        return
    if len(names) > 2:
        cure = f"Pick two, as with 'data.filter.classes=[{names[0]},{names[1]}]'."
    else:
        cure = "Set data.path to a folder that holds both."
    raise LadleError(
        "Translation needs two sets of images, each in a folder such as train/apple and train/orange, or trainA and "
        f"trainB. {index.origin} has {listed(names) if names else 'one, with no such folder'}. {cure}"
    )


def by_domain(data: Dataset, rows: Array) -> list[Array]:
    """Of some rows that are to be scored, those of each domain."""
    found = [rows[data.targets[rows] == domain] for domain in (0, 1)]
    for name, own in zip(data.spec.classes, found, strict=True):
        if len(own) < LEAST_IN_A_SPLIT:
            raise LadleError(
                f"A split of {data.index.origin} has {counted(len(own), 'image')} of {name}. "
                f"Translation needs at least {LEAST_IN_A_SPLIT} of both sets in each split."
            )
    return found
