"""Tell when a column of labels is not one class to an item."""

import re
from collections.abc import Sequence

from ladle.data.sources.tables.numbers import MISSING, is_number

MOST_FRACTIONS = 12  # Such as ratings in half stars.
FEW_NUMBERS = 20


def doubt(labels: Sequence[str]) -> str:
    """The reason, or nothing if they look like classes."""
    distinct, count = sorted(set(labels) - {""}), sum(map(bool, labels))
    numbers = [label for label in distinct if label.lower() not in MISSING]
    if numbers and all(is_number(label) and " " not in label for label in numbers):
        has_fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in distinct)
        most = min(MOST_FRACTIONS, count / 2) if has_fractions else max(FEW_NUMBERS, 0.7 * count)
        return f"are continuous: {len(distinct):,} different numbers in {count:,} rows" if len(distinct) > most else ""
    several = _with_several(distinct)
    return f"hold several classes to an item, as in '{several}'" if several else ""


def _with_several(labels: list[str]) -> str:
    if lists := [label for label in labels if re.fullmatch(r"\[.*,.*\]", label)]:
        return lists[0]
    for separator in "|;, ":
        parts = {label: frozenset(part.strip() for part in label.split(separator)) for label in labels}
        alone = {part for own in parts.values() if len(own) == 1 for part in own}
        combined = [label for label, own in parts.items() if len(own) > 1]
        is_rich = len(labels) > len(frozenset().union(*parts.values()))
        # Spaces and commas are also found in names: `hot dog` beside `dog` proves nothing.
        if combined and (is_rich or separator in "|;"):
            shared = [label for label in combined if parts[label] & alone]
            if shared or (is_rich and len({len(own) for own in parts.values()}) > 1 and len(labels) < 1000):
                return (shared or combined)[0]
    return ""
