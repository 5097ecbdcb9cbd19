"""Every task's model builds on this one, which is saved, loaded, and applied to inputs a chunk at a time."""

import contextlib
import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ladle import code_files, migrations, user_code
from ladle.console import log
from ladle.data import NONE, Array, Index, Reading, Spec
from ladle.data.sources import is_named, open_source
from ladle.data.sources.inputs import collect
from ladle.data.splits.record import SCORED, Record, trainer_of
from ladle.data.splits.seen import Seen, held_out
from ladle.errors import LadleError, NotThere, listed, unknown
from ladle.files import Json, digest
from ladle.inference.chunks import Chunker, pass_size
from ladle.inference.devices import best_device, with_index
from ladle.inference.embeddings import EmbeddingCodec, encoders_of
from ladle.inference.export import Graph, export
from ladle.inference.folder import Card, read_model, write_model
from ladle.inference.stream import Outputs, on_stored, stream
from ladle.nets import Net
from ladle.nets.layers import weights_digest
from ladle.nets.memory_format import use_channels_last
from ladle.outputs import claim, is_export, is_model
from ladle.settings import Section
from ladle.tensors import Dataset, prepare

LEAST_RESUMED = 1000  # Fewer items are simply done again after a stop.

Scores = Json
Columns = dict[str, Array]  # Part of a table, by column.
Records = np.recarray[tuple[int, ...], np.dtype[np.record]]


class Applied(NamedTuple):
    """A function's results for some inputs. Those of an input that has an error are NaN, or 0 in integers."""

    names: Array
    results: Array
    errors: Array


class NoSuchVerb(LadleError, AttributeError):
    pass


class Model(ABC):
    """A trained net with the spec of its data. Its public methods are the verbs in `verbs`."""

    verbs: ClassVar[tuple[str, ...]] = ("embed", "eval", "export")
    scores_by_group: ClassVar[bool] = False
    invertible = False

    def __init__(
        self, card: Card, weights: dict[str, Tensor], device: str | torch.device | None, run_dir: Path | None = None
    ) -> None:
        self.card, self.run_dir = card, run_dir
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
        builder = user_code.resolve(own[user_code.TARGET], "task.module") if (own := card.code.get("module")) else self
        with torch.random.fork_rng(devices=[]):  # Loading a model must not move the caller's random stream.
            self.net: Net = builder.build_net(card.spec, card.net)
        try:
            self.net.load_state_dict(weights)
        except RuntimeError as error:
            raise LadleError(f"The weights do not fit the net in model.json: {str(error).splitlines()[1]}") from error
        self.device = with_index(best_device() if device is None else device)
        use_channels_last(self.net.to(self.device).eval().requires_grad_(False), self.device)
        self.pass_size = pass_size(self.codec, self.device)
        self.apply = Chunker(self.device, self.pass_size)

    @staticmethod
    @abstractmethod
    def build_net(spec: Spec, section: Section) -> Net:
        """Return an untrained net."""

    @abstractmethod
    def scores(self, data: Dataset, split: str) -> Scores:
        """Return the task's scores on one split."""

    def graphs(self) -> dict[str, Graph]:
        """Return the graphs that can be exported, by the names that `half` takes. The first is the default."""
        return {"whole": Graph(lambda batch: {"output": self.net(batch), "embedding": self.net.embed(batch)})}

    @property
    def task(self) -> str:
        return self.card.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def threshold(self) -> float | list[float] | None:
        return self.card.settings.get("threshold")

    @property
    def also_holds(self) -> str:
        """Say what the model keeps of single training items, for its model card."""
        return ""

    @property
    def has_user_code(self) -> bool:
        return any(user_code.targets([stage.card.to_json() for stage in (self, *encoders_of(self.codec))]))

    def with_card(self, card: Card) -> Self:
        """Return this model with other settings or another calibration. The net stays, so it has to suit the card."""
        other = copy.copy(self)
        other.card, other.spec, other.reading = card, card.spec, replace(self.reading, classes=card.spec.classes)
        return other

    def reading_with(self, **keys: str) -> Self:
        """Return a copy of this model that reads data with these keys of the `data` section."""
        other = copy.copy(self)
        other.reading = replace(self.reading, **keys)  # type: ignore[arg-type]
        return other

    def invert(self, embeddings: Tensor) -> Tensor:
        """Undo `embed`, if the model is `invertible`."""
        raise NotImplementedError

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

    def eval(self, data: object) -> Scores:
        """Return the scores on the run's recorded test split, or on those items of other data that are new to it."""
        dataset, record = self.dataset(data), self.record()
        if record is None or record.differences(dataset):
            dataset, about = held_out(dataset, self.seen())
            return self.scores(dataset, "test") | about
        if self.run_dir and "test" not in record.splits and (scores := self._scores_out_of_fold(self.run_dir)):
            return scores
        if (tested := self.as_tested()) is not self:
            log.info("The saved model has learnt from these rows, so this scores the one that its run tested.")
        return tested.scores(record.restore(dataset).with_codec(tested.codec), "test")

    @staticmethod
    def _scores_out_of_fold(run: Path) -> Scores:
        results = migrations.read(run, "results") if (run / "results.json").is_file() else {}
        if scores := results.get("test", {}):
            log.info("The model has learnt from all of these items, so these are their scores out of fold.")
        return scores

    def as_tested(self) -> Self:
        """Return the model that its run has scored. For a history, that is one from before the latest rows."""
        if self.run_dir is None or not (folder := self.run_dir / SCORED).is_dir():
            return self
        return type(self)(*read_model(folder, lambda: encoders_of(self.codec)[0]), self.device, self.run_dir)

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

    def export(self, path: str | os.PathLike[str], half: str | None = None) -> None:
        """Write an ONNX file, after checking it against onnxruntime."""
        graphs = self.graphs()
        if half not in (None, *graphs):
            raise unknown(f"half of this {self.task} model", half, graphs)
        worst = export(self, graphs[half or next(iter(graphs))], claim(path, is_export))
        log.info(f"Wrote {path}. onnxruntime agrees with PyTorch to {worst:.1g} of the output.")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder that is new, is empty, or holds another model and nothing else."""
        write_model(claim(folder, is_model), self.card, self.net.state_dict(), self.quick_graph())

    def quick_graph(self) -> bytes | None:
        """Return the ONNX graph with which `ladle predict` can do without torch, if this kind of model has one."""
        return None

    def write(self, folder: Path) -> None:
        """Replace a folder of Ladle's own with the model."""
        write_model(folder, self.card, self.net.state_dict())

    def embedding_codec(self) -> EmbeddingCodec:
        """Return the codec by which another task takes this model's embeddings as its data."""
        blank = prepare(self.codec, torch.from_numpy(self.codec.blank()[None]))
        net, spec = code_files.without_folders([self.card.net, self.spec.to_json()])
        weights = digest(f"{net} {spec} {weights_digest(self.net)}")
        return EmbeddingCodec(shape=tuple(self.apply(self.net.embed, blank).shape[1:]), weights=weights, encoder=self)

    def record(self) -> Record | None:
        return Record.read(self.run_dir) if self.run_dir else None

    def own_data(self) -> str:
        """Return the path or the name of the data that this model's run trained on."""
        if self.run_dir is not None:
            data = migrations.read_config(self.run_dir)["data"]
            if source := data["path"] or data["name"]:
                return str(source)
        raise LadleError("This model does not know where its training data is. Name the data too.")

    def seen(self) -> Seen | None:
        return Seen.read(trainer_of(self.card.folder)) if self.card.folder else None

    def dataset(self, source: object, decode: Callable[[Index, Spec], Dataset] = Dataset.decode) -> Dataset:
        index, record = self.open(source, self.scores_by_group), self.record()
        if record is None:
            return decode(index, self.spec)
        return record.relabel(decode(record.narrow(index), self.spec))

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

    def on_rows(self, function: Callable[[Tensor], Tensor], data: Dataset, rows: Array) -> Tensor:
        return torch.cat(list(on_stored(function, data, rows, self.apply, "Scoring", self._key(function, len(rows)))))

    def _key(self, function: Callable[[Tensor], Tensor], count: int) -> str | None:
        """Return a name for the work of the net or its embedding on many items, by which that goes on after a stop."""
        if count < LEAST_RESUMED or function not in (self.net, self.net.embed) or self.codec.layout == "vector":
            return None
        return digest(f"{self.card.net} {self.spec.codec.to_json()} {weights_digest(self.net)} {function is self.net}")

    def stream(self, function: Callable[[Tensor], Tensor], inputs: object) -> Iterator[Applied]:
        """Apply a function to inputs in bounded memory. Every input comes back, in order."""
        index = self.collect(inputs)
        for rows, _, results, errors in self._outputs(function, index):
            yield Applied(np.array([index.names[row] for row in rows]), results, errors)

    def embed_subjects(self, index: Index) -> Iterator[Outputs]:
        return self._outputs(self.net.embed, index, subjects=True)

    def _outputs(self, function: Callable[[Tensor], Tensor], index: Index, subjects: bool = False) -> Iterator[Outputs]:
        key = self._key(function, len(index))
        return stream(function, index.items, self.codec, self.apply, subjects, key and f"{key} {subjects}")

    def results(self, function: Callable[[Tensor], Tensor], inputs: object) -> Array:
        """Return a function's results as one array, or raise at the first input that cannot be read."""
        index = self.collect(inputs)
        return without_errors(self._outputs(function, index), index).results


def without_errors(chunks: Iterable[Outputs], index: Index) -> Outputs:
    parts = []
    for chunk in chunks:
        for row, error in zip(chunk.rows, chunk.errors, strict=True):
            if error:
                raise LadleError(f"Cannot read input {index.names[row]}: {error}.")
        parts.append(chunk)
    return Outputs.joined(parts)


def records(table: Iterable[Columns]) -> Records:
    """Join a table's parts into one record array, whose fields are the columns."""
    parts: Sequence[Columns] = list(table)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=fields)
