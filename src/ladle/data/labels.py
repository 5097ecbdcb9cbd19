"""An item's label is always text. Several tags or numbers are written as a list in brackets: `["sea", "sunset"]`."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.errors import listed

MISSING = frozenset(["", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a"])
NEVER_CLASSES = frozenset(["nan", "?", "#n/a"])  # Whereas `NA` may be Namibia.
ON = frozenset(["1", "1.0", "1,0", "true", "yes", "y", "x"])
OFF = frozenset(["0", "0.0", "0,0", "false", "no", "n"])
ENTRY = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,\s][^,]*))""")


def among(labels: Array, wanted: Iterable[str]) -> Array:
    """Like `np.isin`, which takes quadratic time on an array of Python's strings."""
    return np.fromiter(map(set(wanted).__contains__, labels), bool, len(labels))


def as_list(entries: Iterable[object]) -> str:
    return "[" + ", ".join('"' + str(entry).replace('"', "'") + '"' for entry in entries) + "]"


def is_list(label: str) -> bool:
    return label.startswith("[") and label.endswith("]")


def entries_of(label: str) -> list[str]:
    """Of a list as JSON, Python or NumPy writes it, with or without quotes. Any other label is its only entry."""
    if not is_list(label):
        return [label]
    if re.fullmatch(r"[-+.\de\s]*", label[1:-1]):
        return label[1:-1].split()
    return ["".join(parts).strip() for parts in ENTRY.findall(label[1:-1])]


def are_indicators(columns: Sequence[Sequence[str]]) -> bool:
    """Whether every cell says yes or no, or is a gap."""
    cells = {cell.lower() for column in columns for cell in set(column)}
    return len(columns) > 1 and cells <= ON | OFF | MISSING


def from_columns(names: Sequence[str], columns: Sequence[Sequence[str]]) -> list[str]:
    """A label for each row of some columns: its cells, or for 0/1 columns the names of those that are 1."""
    if len(columns) == 1:
        return list(columns[0])
    rows = zip(*columns, strict=True)
    if not are_indicators(columns):
        return [as_list(row) if any(row) else "" for row in rows]

    # Where nothing says no, as in a sheet of crosses, a blank does. Otherwise a gap leaves its row without a label.
    has_no = any(cell.lower() in OFF for column in columns for cell in set(column))
    gaps = MISSING if has_no else MISSING - {"", "-"}

    def label(row: tuple[str, ...]) -> str:
        if any(cell.lower() in gaps for cell in row):
            return ""
        chosen = [name for name, cell in zip(names, row, strict=True) if cell.lower() in ON]
        return chosen[0] if len(chosen) == 1 else as_list(chosen)

    return [label(row) for row in rows]


def respelled(labels: Sequence[str], classes: Collection[str] = ()) -> list[str]:
    """With one spelling for each label, as of `1.0` and `1` or of `lo.` and `lo`, and with gaps such as `nan` blank.

    The spelling is that among a model's `classes`, which all stay as they are, or else the shortest.
    """

    def key(label: str) -> str:
        """`2.000` stays, since it may be two thousand."""
        return re.sub(r"(?<=\d)\.0+$" if re.fullmatch(r"-?\d+\.(?!000$)0+", label) else r"(?<=\w)\.$", "", label)

    found, known = set(labels), set(classes)
    words = [label for label in found | known if label.lower() not in MISSING]
    gaps = MISSING if all(re.fullmatch(r"-?(0|[1-9]\d*)([.,]\d*)?", word) for word in words) else NEVER_CLASSES
    spellings = {key(word): word for word in sorted(words, key=lambda word: (word in known, -len(word), word))}
    changed = {label: "" if label.lower() in gaps else spellings.get(key(label), label) for label in found - known}
    if merged := sorted(f"'{label}' is '{own}'" for label, own in changed.items() if own not in ("", label)):
        log.info(f"Among the labels, {listed(merged, 3)}.")
    return [changed.get(label, label) for label in labels]
