"""Every task's model builds on this one: a predictor that holds a torch net, and is saved, scored and exported."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor

from ladle import code_files, migrations, user_code
from ladle.console import log
from ladle.data import Array, Index, Spec
from ladle.data.splits.record import SCORED, Record, trainer_of
from ladle.data.splits.seen import Seen, held_out
from ladle.errors import LadleError, unknown
from ladle.files import Json, digest
from ladle.inference.chunks import Chunker, pass_size
from ladle.inference.devices import best_device, with_index
from ladle.inference.embeddings import encoders_of
from ladle.inference.engine import Function, TorchEngine, on_stored, through
from ladle.inference.export.graphs import Graph
from ladle.inference.folder import read_model, write_model
from ladle.nets import Net
from ladle.nets.layers import weights_digest
from ladle.nets.memory_format import use_channels_last
from ladle.outputs import claim, is_bundle, is_export, is_model
from ladle.runtime.card import Card
from ladle.runtime.embeddings import EmbeddingCodec
from ladle.runtime.engine import Sizes
from ladle.runtime.predictor import Predictor
from ladle.settings import Section
from ladle.tensors import Dataset

LEAST_RESUMED = 1000  # Fewer items are simply done again after a stop.

Scores = Json


class Model(Predictor, ABC):
    """A trained net with the spec of its data. Its public methods are the verbs in `verbs`."""

    verbs: tuple[str, ...] = ("embed", "eval", "export")
    scores_by_group: ClassVar[bool] = False

    def __init__(
        self, card: Card, weights: dict[str, Tensor], device: str | torch.device | None, run_dir: Path | None = None
    ) -> None:
        builder = user_code.resolve(own[user_code.TARGET], "task.module") if (own := card.code.get("module")) else self
        with torch.random.fork_rng(devices=[]):  # Loading a model must not move the caller's random stream.
            self.net: Net = builder.build_net(card.spec, card.net)
        try:
            self.net.load_state_dict(weights)
        except RuntimeError as error:
            raise LadleError(f"The weights do not fit the net in model.json: {str(error).splitlines()[1]}") from error
        self.device = with_index(best_device() if device is None else device)
        use_channels_last(self.net.to(self.device).eval().requires_grad_(False), self.device)
        self.pass_size, self.run_dir = pass_size(card.spec.codec, self.device), run_dir
        self.apply = Chunker(self.device, self.pass_size)
        name = partial(identity_of, card.net, self.net)
        super().__init__(card, TorchEngine(self.functions(), card.spec.codec, self.apply, name, self.sizes()))

    @staticmethod
    @abstractmethod
    def build_net(spec: Spec, section: Section) -> Net:
        """Return an untrained net."""

    @abstractmethod
    def scores(self, data: Dataset, split: str) -> Scores:
        """Return the task's scores on one split."""

    def engine_scores(self, data: Dataset, split: str) -> Scores:
        """Return any scores that go through the engine alone, by which another engine can be judged."""
        return {}

    def functions(self) -> dict[str, Function]:
        """Return what the engine computes, by the names that the verbs ask for. They take the net's input."""
        return {"embed": self._embed}

    def _embed(self, batch: Tensor) -> Tensor:
        return self.net.embed(batch)

    def sizes(self) -> Sizes:
        return Sizes()

    def graphs_of(self, functions: Sequence[str]) -> dict[str, Graph]:
        """Return the graphs that a bundle needs for some of the functions. Each output has its function's name."""
        return {name: Graph.of(name, self.functions()[name]) for name in functions}

    def graphs(self) -> dict[str, Graph]:
        """Return the graphs that can be exported, by the names that `half` takes. The first is the default."""
        return {"whole": Graph(lambda batch: {"output": self.net(batch), "embedding": self.net.embed(batch)})}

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

    def export(self, path: str | os.PathLike[str], half: str | None = None, int8: bool = False) -> None:
        """Write a bundle that needs no torch, or one ONNX graph, after checking it against this model.

        Args:
            path: It is a folder for the bundle, or a file that ends in `.onnx`.
            half: It picks the graph for an `.onnx` file, if the model has several.
            int8: With it, the bundle's large weights have 8 bits.
        """
        from ladle.inference.export.bundle import write_bundle
        from ladle.inference.export.file import write_file

        graphs, is_file = self.graphs(), Path(path).suffix.lower() == ".onnx"
        if half not in (None, *graphs):
            raise unknown(f"half of this {self.task} model", half, graphs)
        if int8 if is_file else half:
            raise LadleError("--half is for an .onnx file, and --int8 for a bundle, which is a folder.")
        if is_file:
            write_file(self, graphs[half or next(iter(graphs))], claim(path, is_export))
        else:
            write_bundle(self, claim(path, is_bundle), int8)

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
        net, spec = code_files.without_folders([self.card.net, self.spec.to_json()])
        weights = digest(f"{net} {spec} {weights_digest(self.net)}")
        return EmbeddingCodec(
            shape=self.engine("embed", self.codec.blank()[None]).shape[1:], weights=weights, encoder=self
        )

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

    def on_rows(self, function: str | Function, data: Dataset, rows: Array) -> Tensor:
        """Return the results of a function of the net's input, or of one of the engine's, for some decoded items."""
        if isinstance(function, str):
            return torch.cat([*through(self.engine, function, data, rows, "Scoring", self._key(function, len(rows)))])
        return torch.cat([*on_stored(function, data, rows, self.apply, "Scoring")])

    def _key(self, function: str, count: int) -> str | None:
        is_long = count >= LEAST_RESUMED and self.codec.layout != "vector"
        if not (is_long and self.uses_cache and function in ("outputs", "embed")):
            return None
        return digest(f"{self.engine.identity()} {self.spec.codec.to_json()} {function}")


def identity_of(section: Section, net: torch.nn.Module) -> str:
    return f"{section} {weights_digest(net)}"
