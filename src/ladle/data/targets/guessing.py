"""Tell from the labels whether they are classes, tags or amounts."""

import re
from collections import Counter, defaultdict

from ladle.console import log
from ladle.data.index import Index
from ladle.data.labels import MISSING, entries_of, is_list
from ladle.data.sources.tables.numbers import is_number, without_units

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
        for entry in map(without_units, entries_of(label)):
            if is_number(entry) and not re.search(r"\d (?!\d{3}\b)", entry):  # `16 0` is two tags.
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
    separator = next((one for one in "|;, " if _parts_tags(one, labels)), None)
    if separator and index.labels_from == "array":
        log.warning("Each string is one class. If these labels hold several tags, give a list for each item.")
        return None
    return separator


def _parts_tags(separator: str, labels: tuple[str, ...]) -> bool:
    split = [[part.strip() for part in label.split(separator)] for label in labels]
    places = defaultdict(set)
    for parts in split:
        for place, part in enumerate(parts):
            places[part].add(place)
    combined, alone = (
        [set(parts) for parts in split if len(set(parts)) > 1],
        {parts[0] for parts in split if len(parts) == 1},
    )
    is_shared = any(parts & alone for parts in combined)
    if separator in "|;" and is_shared:
        return True
    # Spaces and commas are also found in names: `hot dog` beside `dog` proves nothing. Tags come in many
    # combinations, and in any place, whereas the `NY` of `Albany, NY` is always last.
    is_rich = len(labels) > len(places)
    moves = separator != " " and sum(len(own) > 1 for own in places.values()) > len(places) / 4
    lengths_vary = len({len(parts) for parts in split}) > 1
    return bool(combined) and ((is_rich and is_shared) or (lengths_vary and (is_rich or moves)))
