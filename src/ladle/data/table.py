"""The input columns of a table, and their values as numbers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, Self

import numpy as np

from ladle.data.items import Array, Stack
from ladle.data.labels import MISSING
from ladle.files import Json, digest

BLANK = "it is blank"
LARGE_OFFSET = 1000  # Numbers that lie this many spreads from 0 lose their differences in float32.


@dataclass(frozen=True)
class Column:
    """This says how a column is read. It is decided on the training table, and saved with the model."""

    name: str | int  # Without a name of its own, a column goes by its number from 1.
    kind: Literal["number", "date", "category", "set", "text", "file"]
    # A number's decimal mark or `list`, a date's order such as `dmy`, a set's separator, or `postcode`.
    style: str = ""  # It is empty where the training table did not show it.
    width: int = 1  # A list has a number for each entry, and a set a 0 or 1 for each of its `members`.
    unit: str = ""  # Numbers in other units are converted to this one.
    per_cent: int = 100  # A percentage is divided by this.
    last_year: int = 2049  # The latest year for which two digits stand.
    members: tuple[str, ...] = ()
    tidy: bool = True  # It is `data.tidy`.

    @classmethod
    def from_json(cls, content: Json) -> Self:
        return replace(column := cls(**content), members=tuple(column.members))

    @property
    def places(self) -> list["Column"]:
        """What each of its places in a row holds. A postcode is also a number, by which neighbours lie close."""
        return [self, replace(self, kind="number")] if self.style == "postcode" else [self] * self.width

    def key(self, category: str) -> str:
        """Return what all spellings of a category have in common, or '' for a gap."""
        if not self.tidy:
            return "" if category.lower() in MISSING else unicodedata.normalize("NFC", category)
        word = " ".join(unicodedata.normalize("NFKC", category).casefold().split())
        word = re.sub(r"(?<=[^\W\d])\.$", "", word)
        return "" if word in MISSING - {"none"} else re.sub(r"^0*(\d+)(\.0+)?$", r"\1", word)


def fingerprint(category: str) -> float:
    """Return a whole number that stands for a category in any file, and that a float holds exactly."""
    return float(int(digest(category)[:13], 16))


def as_date(days: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(minutes=round(days * 24 * 60))
    return moment.isoformat(" ", "minutes").removesuffix(" 00:00")


def origin_of(values: Array) -> float:
    """Return a round number to subtract from some values if float32 could not tell them apart, and otherwise 0."""
    if len(distinct := np.unique(values[np.isfinite(values)])) < 2:
        return 0.0
    centre = np.median(distinct)
    spread = np.median(np.abs(distinct - centre))
    is_lossy = abs(centre) > LARGE_OFFSET * spread and (distinct.astype(np.float32) != distinct).any()
    return float(np.round(centre, -int(np.log10(spread)))) if is_lossy else 0.0


class Table(Stack):
    """A date is the days since 1970, a category is the `fingerprint` of its key, and a gap is NaN."""

    def __init__(
        self,
        array: Array,
        name: str,
        columns: Sequence[Column],
        words: Sequence[Mapping[float, str]],
        errors: Mapping[int, str],
    ) -> None:
        """`words` has each column's categories by their fingerprints. `errors` say why some rows cannot be used."""
        super().__init__(array, name)
        self.columns, self.words, self.errors = tuple(columns), words, errors

    @cached_property
    def stamp(self) -> str:
        return digest(f"{super().stamp} {self.errors}")
