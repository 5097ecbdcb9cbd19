"""An item's label is always text. Several tags or numbers are written as a list in brackets: `["sea", "sunset"]`."""

import contextlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from ladle.console import log
from ladle.data.items import Array
from ladle.errors import listed

MISSING = frozenset(["", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a"])
NEVER_CLASSES = frozenset(["nan", "?", "#n/a"])  # Whereas `NA` may be Namibia.
ON = frozenset(["1", "1.0", "1,0", "true", "yes", "y", "x"])
OFF = frozenset(["0", "0.0", "0,0", "false", "no", "n"])
INITIALS = frozenset(["y", "n", "t", "f", "m", "no", "ok"])
LEAST_OF_A_CASE = 5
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


def are_indicators(columns: Sequence[Iterable[str]]) -> bool:
    """Whether every cell says yes or no, or is a gap."""
    return len(columns) > 1 and {cell.lower() for column in columns for cell in set(column)} <= ON | OFF | MISSING


def from_columns(names: Sequence[str], columns: Sequence[Iterable[str]]) -> list[str]:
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


def respelled(labels: Sequence[str], classes: Collection[str] = (), tidy: bool = True) -> list[str]:
    """Return labels with one spelling each, as of `1.0` and `1` or of `Yes` and `yes.`, and with gaps blank.

    The spelling is that among a model's `classes`, which all stay as they are, or else the shortest and commonest.
    """
    found, known = Counter(labels), set(classes)
    words = [label for label in found.keys() | known if label.lower() not in MISSING]
    keeps_case = not tidy or case_matters(dict.fromkeys(known, LEAST_OF_A_CASE) or found)

    def key(label: str) -> str:
        """`2.000` stays, since it may be two thousand."""
        label = re.sub(r"(?<=\d)\.0+$" if re.fullmatch(r"-?\d+\.(?!000$)0+", label) else r"(?<=\w)\.$", "", label)
        return label if keeps_case else re.sub(" +", " ", label.casefold())

    gaps = MISSING if all(re.fullmatch(r"-?(0|[1-9]\d*)([.,]\d*)?", word) for word in words) else NEVER_CLASSES
    spellings = {key(word): word for word in sorted(words, key=lambda one: (one in known, -len(one), found[one], one))}
    changed = {one: "" if one.lower() in gaps else spellings.get(key(one), one) for one in found.keys() - known}
    if merged := sorted(f"'{label}' is '{own}'" for label, own in changed.items() if own not in ("", label)):
        log.info(f"Among the labels, {listed(merged, 3)}.")
    changed = {label: own for label, word in changed.items() if (own := _chosen(word) if tidy else word) != label}
    return [changed.get(label, label) for label in labels] if changed else list(labels)


def case_matters(counts: Mapping[str, int]) -> bool:
    """Say whether short codes differ by their case alone, as the genotypes `Aa` and `aa` or letters do."""
    codes = {word: count for word, count in counts.items() if len(word) <= 2}
    folded = Counter(word.lower() for word, count in codes.items() if count >= LEAST_OF_A_CASE)
    are_initials = len(folded) > 1 and folded.keys() <= INITIALS
    return len(codes) > 0.8 * len(counts) and max(folded.values(), default=0) > 1 and not are_initials


def _chosen(label: str) -> str:
    """Return the list in a labelling tool's answer, such as `{"choices": ["a", "b"]}`. Any other label stays."""
    with contextlib.suppress(ValueError, RecursionError):
        if (
            label.startswith("{")
            and len(lists := [one for one in json.loads(label).values() if type(one) is list]) == 1
        ):
            return str(lists[0][0]) if len(lists[0]) == 1 else as_list(lists[0])
    return label


def parts_tags(separator: str, labels: Iterable[str]) -> bool:
    """Say whether a separator parts some labels into tags."""
    split = [[part.strip() for part in label.split(separator)] for label in set(labels)]
    places = defaultdict(set)
    for parts in split:
        for place, part in enumerate(parts):
            places[part].add(place)
    combined, alone = (
        [set(parts) for parts in split if len(set(parts)) > 1],
        {parts[0] for parts in split if len(parts) == 1},
    )
    is_shared = any(parts & alone for parts in combined)
    if separator in "|;\n" and is_shared:
        return True
    # Spaces and commas are also found in names: `hot dog` beside `dog` proves nothing. Tags come in many
    # combinations, and in any place, whereas the `NY` of `Albany, NY` is always last.
    is_rich = len(split) > len(places)
    moves = separator != " " and sum(len(own) > 1 for own in places.values()) > len(places) / 4
    lengths_vary = len({len(parts) for parts in split}) > 1
    return bool(combined) and ((is_rich and is_shared) or (lengths_vary and (is_rich or moves)))
