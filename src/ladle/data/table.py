"""The input columns of a table, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ladle.data.items import Array, Stack
from ladle.files import digest


@dataclass(frozen=True)
class Column:
    """How a column is read. It is decided on the training table, and saved with the model."""

    name: str | int  # Without a name of its own, a column goes by its number from 1.
    kind: Literal["number", "date", "category"]
    style: str = ""  # Of a number, the decimal mark. Of a date, `day` or `month`, whichever comes first, if known.
    width: int = 1  # A cell may hold a list of numbers.


def fingerprint(category: str) -> float:
    """A whole number that stands for a category in any file, and that a float holds exactly."""
    return float(int(digest(category)[:13], 16))


class Table(Stack):
    """A date is the days since 1970, a category is its `fingerprint`, and a gap is NaN."""

    def __init__(
        self, array: Array, name: str, columns: Sequence[Column], words: Mapping[float, str], errors: Mapping[int, str]
    ) -> None:
        """`words` are the categories by their fingerprints. `errors` say why some rows cannot be used."""
        super().__init__(array, name)
        self.columns, self.words, self.errors = tuple(columns), words, errors

    @cached_property
    def stamp(self) -> str:
        return digest(f"{super().stamp} {self.errors}")
