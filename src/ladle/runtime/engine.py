"""An engine computes a model's functions on arrays. It is all that differs between a model and its bundle."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ladle.data import Array

T = TypeVar("T")


class Sizes(NamedTuple):
    """These are the attributes of a net that its verbs need to know."""

    code_size: int = 0
    conditions: Sequence[str] = ()  # The classes that a generator can be asked for.
    embedding_size: int = 0
    grid: Sequence[int] = ()  # The rows and columns of an anomaly map's patches.


class Engine(ABC):
    """A function takes a batch of stored items, except for `decode`, which takes codes and their classes."""

    size: int  # So many items go through the net at once.
    sizes = Sizes()
    passes_at_once = 1  # A rank is given so many at a time.

    @abstractmethod
    def over(self, function: str, jobs: Iterable[tuple[T, Sequence[Array]]]) -> Iterator[tuple[T, Array]]:
        """Yield the function's result for each job's arguments, beside what came with them."""

    def identity(self) -> str:
        """Return a name that changes whenever the results would, if they are to be cached."""
        raise NotImplementedError

    def __call__(self, function: str, *arguments: Array) -> Array:
        ((_, result),) = self.over(function, [(None, arguments)])
        return result
