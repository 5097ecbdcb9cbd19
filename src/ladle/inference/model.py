"""What every task's model shares: it is saved, loaded, and applied to inputs a chunk at a time."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ladle.console import progress
from ladle.data.dataset import Dataset
from ladle.data.decoding import chunk_size, chunked, decode_chunk, in_parallel
from ladle.data.index import Index
from ladle.data.inputs import collect
from ladle.data.items import Array
from ladle.data.sources import is_named, open_source
from ladle.data.spec import Spec
from ladle.errors import LadleError, NotThere, listed
from ladle.inference.chunks import Chunker, best_device
from ladle.inference.folder import Card
from ladle.inference.record import Record, held_out
from ladle.settings import Section

Scores = dict[str, Any]
Columns = dict[str, Array]  # Part of a table, by column.


class Applied(NamedTuple):
    """A function's results for some inputs. Those of an input that has an error are NaN, or 0 in integers."""

    names: Array
    results: Array
    errors: Array


class NoSuchVerb(LadleError, AttributeError):
    pass


class Model(ABC):
    """A trained net with the spec of its data. Its public methods are the verbs in `verbs`."""

    verbs: ClassVar[tuple[str, ...]]

    def __init__(self, card: Card, weights: dict[str, Tensor], device: str | torch.device | None = None) -> None:
        self.card, self.spec = card, card.spec
        with torch.random.fork_rng(devices=[]):  # Loading a model must not move the caller's random stream.
            self.net: Any = self.build_net(card.spec, card.net)
        try:
            self.net.load_state_dict(weights)
        except RuntimeError as error:
            raise LadleError(f"The weights do not fit the net in model.json: {str(error).splitlines()[1]}") from error
        self.device = best_device() if device is None else torch.device(device)
        self.net.to(self.device).to(memory_format=torch.channels_last).eval().requires_grad_(False)
        self.apply = Chunker(self.device, chunk_size(card.spec))
        self.run_dir: Path | None = None

    @staticmethod
    @abstractmethod
    def build_net(spec: Spec, section: Section) -> nn.Module:
        """An untrained net. Its attribute `section` is what to save, and its method `embed` serves that verb."""

    @abstractmethod
    def scores(self, data: Dataset, split: str) -> Scores:
        """The task's scores on one split."""

    @property
    def task(self) -> str:
        return self.card.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    def __repr__(self) -> str:
        return f"<Ladle {self.task} model, {self.card.net['name']}: {', '.join(self.verbs)}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "card":
            raise AttributeError(name)
        raise NoSuchVerb(f"This {self.task} model has no verb '{name}'. Its verbs are: {listed(self.verbs)}.")

    def having(self, verb: str) -> Self:
        if verb not in self.verbs:
            self.__getattr__(verb)
        return self

    def eval(self, data: Any) -> Scores:
        """The scores on the run's recorded test split, or for other data on its test split, or on all of it."""
        return self.scores(held_out(self.dataset(data), self.record()), "test")

    def embed(self, inputs: Any) -> Array:
        """One vector for each input, as float32 N x D."""
        return self.results(self.net.embed, inputs)

    def record(self) -> Record | None:
        return Record.read(self.run_dir) if self.run_dir else None

    def dataset(self, source: Any) -> Dataset:
        return Dataset.decode(self.open(source), self.spec)

    def open(self, source: Any) -> Index:
        """Index data in the way of the training data (a copy of its named set, or its arrays' names), if that fits."""
        name, input_name, label_name = (self.card.data[key] for key in ("name", "input", "label"))
        if isinstance(source, str | os.PathLike) and not is_named(source):
            if label_name and label_name.lower().endswith(".npy"):  # The labels of other inputs lie beside those.
                beside = Path(source).with_name(Path(label_name).name)
                label_name = str(beside) if beside.is_file() else None
            with contextlib.suppress(NotThere):
                return open_source(source, name, input_name, label_name)
        return open_source(source)

    def collect(self, inputs: Any) -> Index:
        return inputs if isinstance(inputs, Index) else collect(inputs, self.spec, self.card.data["input"])

    def on_rows(self, function: Callable[[Tensor], Tensor], data: Dataset, rows: Array) -> Tensor:
        with progress("Scoring", len(rows)) as meter:
            results = []
            for chunk in data.chunks(rows):
                results.append(self.apply(function, chunk))
                meter.advance(len(chunk))
        return torch.cat(results)

    def stream(self, function: Callable[[Tensor], Tensor], inputs: Any) -> Iterator[Applied]:
        """Apply a function to inputs in bounded memory. Every input comes back, in order."""
        index = self.collect(inputs)
        size = chunk_size(self.spec)
        decoded = in_parallel(partial(decode_chunk, self.spec), chunked(index.items, size))
        with progress("Applying", len(index)) as meter:
            for names, (stored, errors) in zip(chunked(index.names, size), decoded, strict=True):
                results = self.apply(lambda batch: function(self.spec.to_tensor(batch)), torch.from_numpy(stored))
                chunk = Applied(np.array(names), results.numpy(), np.array(errors))
                chunk.results[chunk.errors != ""] = np.nan if results.is_floating_point() else 0
                yield chunk
                meter.advance(len(names))

    def results(self, function: Callable[[Tensor], Tensor], inputs: Any) -> Array:
        """A function's results as one array, which has no room for errors: the first is raised."""
        parts = []
        for chunk in self.stream(function, inputs):
            for name, error in zip(chunk.names, chunk.errors, strict=True):
                if error:
                    raise LadleError(f"Cannot read input {name}: {error}.")
            parts.append(chunk.results)
        return np.concatenate(parts)


def records(table: Iterable[Columns]) -> np.recarray[Any, Any]:
    """A table's parts as one record array, whose fields are the columns."""
    parts: Sequence[Columns] = list(table)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=fields)
