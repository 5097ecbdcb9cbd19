"""This engine runs a net in torch, on any device."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladle.console import progress
from ladle.data import Array, Codec
from ladle.data.readers import places, readers
from ladle.data.store.parallel import in_parallel, slices
from ladle.distributed import sharing
from ladle.files import digest
from ladle.inference.chunks import Chunker
from ladle.runtime.engine import Engine, Sizes, T
from ladle.tensors import Dataset, prepare

Function = Callable[..., Tensor]


@dataclass
class TorchEngine(Engine):
    """Stored items cross to the device as they are, and become the net's input there."""

    functions: Mapping[str, Function]
    codec: Codec
    apply: Chunker
    name: Callable[[], str] = str
    sizes: Sizes = field(default_factory=Sizes)

    def __post_init__(self) -> None:
        self.size = self.apply.size
        self.passes_at_once = 8 if self.apply.device.type == "cuda" else 1  # One is on its way while another runs.

    def identity(self) -> str:
        return self.name()

    def over(self, function: str, jobs: Iterable[tuple[T, Sequence[Array]]]) -> Iterator[tuple[T, Array]]:
        own = self.functions[function]
        compute = own if function == "decode" else lambda stored: own(prepare(self.codec, stored))
        batches = ((about, [*map(torch.from_numpy, arguments)]) for about, arguments in jobs)
        return ((about, result.numpy()) for about, result in self.apply.over(compute, batches))


def on_stored(
    function: Function, data: Dataset, rows: Array, apply: Chunker, title: str, key: str | None = None
) -> Iterator[Tensor]:
    """Yield the results of any function of the net's input for some decoded items."""
    return through(TorchEngine({"own": function}, data.codec, apply), "own", data, rows, title, key)


def through(
    engine: Engine, function: str, data: Dataset, rows: Array, title: str, key: str | None = None
) -> Iterator[Tensor]:
    """Yield an engine's results for some decoded items. With a `key` for the function, it goes on after a stop."""
    array, parts = data.store.array, [rows[part] for part in slices(len(rows), engine.size)]
    is_decoded = isinstance(array, np.ndarray)

    def work(parts: Sequence[Array]) -> Iterator[Array]:
        stored = map(array.__getitem__, parts) if is_decoded else in_parallel(array.__getitem__, parts, 2)
        return (results for _, results in engine.over(function, ((None, [part]) for part in stored)))

    key = key and digest(f"{key} {data.store.key} {digest(rows.tobytes())} {engine.size}")
    ranks = None if is_decoded else partial(readers, data.index.to_decode)
    where = places(data.index.to_decode, [part[0] for part in parts])
    with progress(title, len(rows)) as meter:
        for results in sharing.shared(work, parts, key=key, ranks=ranks, places=where, at_once=engine.passes_at_once):
            yield torch.from_numpy(results)
            meter.advance(len(results))
