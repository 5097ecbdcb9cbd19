"""A predictor turns raw inputs into answers, a chunk at a time. A model and its bundle are the same kind of one."""

import contextlib
import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ladle.data import NONE, Array, Index, Reading
from ladle.data.sources import is_named, open_source
from ladle.data.sources.inputs import collect
from ladle.errors import LadleError, NotThere, listed
from ladle.runtime.card import Card
from ladle.runtime.engine import Engine
from ladle.runtime.stream import Outputs, stream, without_errors

Columns = dict[str, Array]  # Part of a table, by column.
Records = np.recarray[tuple[int, ...], np.dtype[np.record]]


class Applied(NamedTuple):
    """These are a function's results for some inputs. Those of an input that has an error are NaN."""

    names: Array
    results: Array
    errors: Array


class NoSuchVerb(LadleError, AttributeError):
    pass


class Predictor:
    """Its public methods are the verbs in `verbs`. They decode with the card's codec, and compute with the engine."""

    # These verbs need no torch. Each has the functions that it asks the engine for, and the main verb comes first.
    needs: ClassVar[Mapping[str, Sequence[str]]] = {"embed": ["embed"]}
    verbs: tuple[str, ...]
    invertible = False  # Whether the function `decode` undoes `embed`.
    uses_cache = True  # Without it, nothing about the inputs is written anywhere.

    def __init__(self, card: Card, engine: Engine) -> None:
        self.card, self.engine = card, engine
        self.spec, self.codec = card.spec, card.spec.codec
        self.reading = replace(
            card.data,
            saved=self.codec.source.columns,
            classes=self.spec.classes,
            encoding=None,
            training_encoding=card.data.encoding,
            sheet=None,
            training_sheet=card.data.sheet,
            time=NONE,
            needs_weight=False,
        )

    @property
    def task(self) -> str:
        return self.card.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def takes(self) -> str:
        """The kind of its inputs, in words."""
        source = self.codec.source
        return "table rows" if source.columns else "photos of faces" if source.place_length else f"{source.modality}s"

    @property
    def threshold(self) -> float | list[float] | None:
        return self.card.settings.get("threshold")

    def reading_with(self, **keys: str) -> Self:
        """Return a copy of this model that reads data with these keys of the `data` section."""
        other = copy.copy(self)
        other.reading = replace(self.reading, **keys)  # type: ignore[arg-type]
        return other

    def __repr__(self) -> str:
        return f"<Ladle {self.task} model, {self.card.net['name']}: {', '.join(self.verbs)}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "card":
            raise AttributeError(name)
        raise NoSuchVerb(f"This {self.task} model has no verb '{name}'. Its verbs are: {listed(self.verbs)}.")

    def require_verb(self, verb: str) -> Self:
        if verb not in self.verbs:
            self.__getattr__(verb)
        return self

    def embed(self, inputs: object, details: bool = False) -> Array:
        """Return a vector for each input, or each window of a recording or face in a photo, as float32 N x D.

        With `details` they are records: `input`, any `start` in seconds or `box`, `embedding` and `error`.
        """
        index = self.collect(inputs)
        windows = [self.codec.source.windows(item) for item in index.items]
        starts = [start for own in windows for start, _ in own]
        if starts:
            names = [name for name, own in zip(index.names, windows, strict=True) for _ in own]
            index = Index(index.origin, names, [window for own in windows for _, window in own])
        if not details:
            return without_errors(self.embed_subjects(index), index).results
        found = Outputs.joined(self.embed_subjects(index))
        columns = {"input": np.array(index.names)[found.rows]}
        if starts:
            columns["start"] = np.array(starts)
        if self.codec.place_length:
            columns["box"] = found.boxes
        return records([columns | {"embedding": found.results, "error": found.errors}])

    def open(self, source: object, grouped: bool = False) -> Index:
        """Index data in the way of the training data, as far as that fits: its named set, columns and arrays."""
        if isinstance(source, Index):
            return source
        reading = self.reading if grouped else replace(self.reading, group=NONE)
        if is_named(source) or not isinstance(source, str | os.PathLike):
            reading = replace(reading, name=None)
        try:
            return open_source(source, reading)
        except NotThere:
            for unknown_too in ({"label": None}, {"label": None, "input": None}):
                with contextlib.suppress(NotThere):
                    index = open_source(source, replace(reading, name=None, **unknown_too))  # type: ignore[arg-type]
                    if not self._mistakes_columns(index):
                        return index
            raise

    def _mistakes_columns(self, index: Index) -> bool:
        """Say whether the index has other numeric columns than the training data, which the net would not notice."""
        own, found = self.reading.input, (index.reading or Reading()).input
        return (
            self.codec.source.modality == "vector"
            and isinstance(own, list)
            and isinstance(found, list)
            and own != found
        )

    def collect(self, inputs: object) -> Index:
        if isinstance(inputs, Index):
            return inputs
        index = collect(inputs, self.codec, self.reading)
        self.codec.source.warn_of(index.items)
        return index

    def stream(self, function: str, inputs: object) -> Iterator[Applied]:
        """Apply one of the engine's functions to inputs in bounded memory. Every input comes back, in order."""
        index = self.collect(inputs)
        for rows, _, results, errors in self._outputs(function, index):
            yield Applied(np.array([index.names[row] for row in rows]), results, errors)

    def embed_subjects(self, index: Index) -> Iterator[Outputs]:
        return self._outputs("embed", index, subjects=True)

    def _outputs(self, function: str, index: Index, subjects: bool = False) -> Iterator[Outputs]:
        key = self._key(function, len(index))
        return stream(self.engine, function, index.items, self.codec, subjects, key and f"{key} {subjects}")

    def _key(self, function: str, count: int) -> str | None:
        """Return a name for a function's work on so many items, if that is to go on after a stop."""
        return None


def records(table: Iterable[Columns]) -> Records:
    """Join a table's parts into one record array, whose fields are the columns."""
    parts: Sequence[Columns] = list(table)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=fields)
