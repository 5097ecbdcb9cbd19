"""Tell from the labels whether they are classes, tags or amounts."""

import re
from collections import Counter

from ladle.console import log
from ladle.data.index import Index
from ladle.data.labels import MISSING, entries_of, is_list, parts_tags
from ladle.data.sources.tables.numbers import parse

MOST_FRACTIONS = 12  # Up to this many different fractions may be classes, such as ratings in half stars.
FEW_NUMBERS = 20
MANY_NUMBERS = 100
RARE = 2  # With no more items than this, a class cannot be in every split.


def _numbers(index: Index) -> Counter[str]:
    """Count each number, if nearly all labels are numbers or equally long lists of them. Otherwise count nothing."""
    counts = Counter(label for label in index.labels if label.lower() not in MISSING)
    if index.labels_from == "names" or index.class_order or len({len(entries_of(label)) for label in counts}) > 1:
        return Counter()
    numbers: Counter[str] = Counter()
    words = 0
    for label, count in counts.items():
        for entry in entries_of(label):
            if (
                (written := parse(entry)) and written.unit in ("", "%") and not re.search(r"\d (?!\d{3}\b)", entry)
            ):  # `16 0` is two tags.
                numbers[entry] += count
            elif re.fullmatch(r"[\d\s,;|]+", entry):
                return Counter()
            else:
                words += count
    return numbers if words <= numbers.total() / 20 else Counter()


def why_regression(index: Index, whole_numbers: bool) -> str:
    """Return why the labels look like amounts, or ''. Integers may be identities, so they count only on request."""
    numbers = _numbers(index)
    reason = f"{len(numbers):,} different numbers in {len(index):,} items"
    if any(re.search(r"[.,]\d*[1-9]", number) for number in numbers):
        return reason if len(numbers) > min(MOST_FRACTIONS, numbers.total() / 2) else ""
    if not whole_numbers or len(numbers) <= FEW_NUMBERS:
        return ""
    # Classes are numbered from 0 or 1 with few gaps, or else are not very many. Either way most come again and again.
    are_rare = sum(count <= RARE for count in numbers.values()) > len(numbers) / 3
    are_numbered = sum(number.isdecimal() and int(number) <= 1.1 * len(numbers) for number in numbers) == len(numbers)
    if are_rare or (len(numbers) > MANY_NUMBERS and not are_numbered):
        return reason
    if not are_numbered:
        log.warning(f"The labels are {reason}. Each is a class. If they are amounts, use recipe=regressor.")
    return ""


def tag_separator(index: Index) -> str | None:
    """Return the separator of an item's tags, which is '' for lists in brackets, or None if each has one class."""
    labels = index.classes
    if index.labels_from == "names" or set(labels) <= set(index.class_order):
        return None
    if any(is_list(label) and len(entries_of(label)) != 1 for label in labels):
        return ""
    if _numbers(index):
        return None
    separator = next((one for one in "|;\n, " if parts_tags(one, labels)), None)
    if separator and index.labels_from == "array":
        log.warning("Each string is one class. If these labels hold several tags, give a list for each item.")
        return None
    return separator
