"""This engine runs ONNX graphs on the CPU."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ladle.data import Array, Codec, chunk_size
from ladle.data.store.parallel import slices
from ladle.errors import LadleError, first_line
from ladle.runtime.engine import Engine, Sizes, T

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


@dataclass
class OnnxEngine(Engine):
    files: Mapping[str, Path]  # Each function is the output of that name in its file.
    codec: Codec
    one_by_one: bool = False  # In 8 bits, the items of a batch would change each other's scale.
    sizes: Sizes = field(default_factory=Sizes)
    sessions: dict[Path, "InferenceSession"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = chunk_size(self.codec)
        self.one_by_one |= 1 in self.codec.free_axes  # Texts are then never padded to the longest.

    def over(self, function: str, jobs: Iterable[tuple[T, Sequence[Array]]]) -> Iterator[tuple[T, Array]]:
        if (file := self.files[function]) not in self.sessions:
            self.sessions[file] = open_session(file)
        session = self.sessions[file]
        names = [one.name for one in session.get_inputs()]
        for about, (first, *others) in jobs:
            results = []
            for part in slices(len(first), 1 if self.one_by_one else self.size):
                arguments = self.codec.trimmed(first[part]), *(one[part] for one in others)
                results += session.run([function], dict(zip(names, arguments, strict=False)))
            yield about, np.concatenate(results)


def open_session(graph: Path | bytes) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common base.
        raise LadleError(f"onnxruntime cannot load the model's graph: {first_line(error)}") from error
