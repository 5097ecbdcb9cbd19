"""Predict for a few photos through the ONNX graph that a model of images keeps beside its weights."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ladle import migrations
from ladle.data import Array, Classes, LabelTarget, Reading, Spec, Tags
from ladle.data.codecs import SavedFiles
from ladle.data.sources.inputs import collect
from ladle.errors import LadleError
from ladle.files import digest
from ladle.media import modality_of

GRAPH = "quick.onnx"  # It takes one stored item, and gives the net's outputs.
MOST_PHOTOS = 32  # For more, torch's batches and devices are worth its import.


@dataclass(frozen=True)
class QuickModel:
    spec: Spec
    graph: bytes

    @classmethod
    def open(cls, path: Path, inputs: Sequence[str]) -> Self | None:
        """Return the model in a folder if it has a sound graph and the inputs are a few photos, and otherwise None."""
        if len(inputs) > MOST_PHOTOS or any(modality_of(Path(one)) != "image" for one in inputs):
            return None
        folder = path if (path / "model.json").is_file() else path / "model"
        with contextlib.suppress(LadleError, OSError, KeyError, TypeError, ValueError):  # Loading it whole says why.
            about, graph = migrations.read(folder, "model"), (folder / GRAPH).read_bytes()
            if about["graph"] == digest(graph):
                return cls(Spec.from_json(about["spec"], SavedFiles(folder)), graph)
        return None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    def predictions(self, inputs: object, probs: bool, unfamiliar: bool) -> Iterator[dict[str, Array]]:
        codec, target = self.spec.codec, self.spec.target
        assert isinstance(target, LabelTarget)
        index = collect(inputs, codec, Reading())
        codec.warn_of(index.items)
        stored, errors = codec.decode_all(index.items)
        outputs = run(self.graph, stored)
        outputs[np.array(errors) != ""] = np.nan
        each_class = {"probs": target.probs(outputs)} if probs and isinstance(target, Classes | Tags) else {}
        yield {"input": np.array(index.names), **target.columns(outputs), **each_class, "error": np.array(errors)}


def run(graph: bytes, stored: Array) -> Array:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"input": item[None]})[0] for item in stored])
