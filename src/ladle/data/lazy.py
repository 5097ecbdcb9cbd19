"""Sequences whose entries are made when they are asked for. A million paths or strings would take far more room."""

import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar, overload

import numpy as np
from numpy.typing import NDArray

K = TypeVar("K")
T = TypeVar("T")


class Lazy(Sequence[T]):
    """Stands for `[make(key) for key in keys]`. A slice of it is a list."""

    def __init__(self, make: Callable[[K], T], keys: Sequence[K]) -> None:
        self._make: Callable[..., T] = make
        self._keys: Sequence[object] = keys

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, place: int) -> T: ...

    @overload
    def __getitem__(self, place: slice) -> list[T]: ...

    def __getitem__(self, place: int | slice) -> T | list[T]:
        if isinstance(place, slice):
            return list(map(self._make, self._keys[place]))
        return self._make(self._keys[place])

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._keys)

    def take(self, rows: NDArray[np.intp]) -> "Lazy[T]":
        return Lazy(self.__getitem__, _keys(rows))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lazy | list) and len(self) == len(other) and all(map(operator.eq, self, other))


class Strings(Lazy[str]):
    """Kept end to end as bytes, at 8 bytes each beside their text."""

    def __init__(self, strings: Iterable[str] = ()) -> None:
        self._text, self._ends = bytearray(), array("q", [0])
        super().__init__(partial(_string, self._text, self._ends), range(0))
        for string in strings:
            self.append(string)

    def append(self, string: str) -> None:
        self._text += string.encode("utf-8", "surrogatepass")
        self._ends.append(len(self._text))
        self._keys = range(len(self._ends) - 1)


def _string(text: bytearray, ends: Sequence[int], row: int) -> str:
    return text[ends[row] : ends[row + 1]].decode("utf-8", "surrogatepass")


def taken(values: Sequence[T], rows: NDArray[np.intp]) -> Lazy[T]:
    return values.take(rows) if isinstance(values, Lazy) else Lazy(values.__getitem__, _keys(rows))


def _keys(rows: NDArray[np.intp]) -> Sequence[int]:
    return array("q", rows.astype(np.int64, copy=False).tobytes())


def extended(values: Sequence[T], more: Iterable[T]) -> Sequence[T]:
    """Like `values += more`, but what is lazy stays so. Each lazy part adds a step to a lookup, so they must be few."""
    if not isinstance(more, Lazy):
        values = values if isinstance(values, list) else list(values)
        values.extend(more)
        return values
    if not (count := len(values)):
        return more
    return Lazy(lambda row: values[row] if row < count else more[row - count], range(count + len(more)))
