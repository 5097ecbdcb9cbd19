"""Apply a function to a batch in pieces that the device has room for."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ladle.data import Codec, chunk_size
from ladle.errors import RunFailed
from ladle.inference.devices import with_index
from ladle.process import keep_freed_memory
from ladle.tensors.transfer import send

T = TypeVar("T")

# Of free memory, for each value of an input: a generous guess at a large net's activations. A token becomes a vector.
BYTES_PER_VALUE = {"planes": 2**9, "vector": 2**10, "tokens": 2**16}
MOST_ON_GPU = 1024


def pass_size(codec: Codec, device: torch.device) -> int:
    """How many items go through a net at once. A CPU wants few, which stay in its caches, and a GPU many."""
    if device.type != "cuda":
        return chunk_size(codec)
    room = torch.cuda.mem_get_info(device)[0] // (BYTES_PER_VALUE[codec.layout] * math.prod(codec.shape))
    # A power of two, so that a little more or less free memory does not change how results are rounded.
    return min(MOST_ON_GPU, 2 ** (max(1, room).bit_length() - 1))


class Chunker:
    """Halves its pieces whenever the device runs out of memory, and keeps the size that worked."""

    def __init__(self, device: torch.device, size: int) -> None:
        self.device, self.size = with_index(device), size
        keep_freed_memory()

    def __call__(self, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
        return self._start(function, batches)()

    def over(
        self, function: Callable[..., Tensor], jobs: Iterable[tuple[T, Sequence[Tensor]]]
    ) -> Iterator[tuple[T, Tensor]]:
        """Each batch's result, beside what came with the batch. A GPU gets the next batch before that is awaited."""
        waiting: list[tuple[T, Callable[[], Tensor]]] = []
        for about, batches in jobs:
            waiting.append((about, self._start(function, batches)))
            if len(waiting) > 1 or self.device.type != "cuda":
                about, result = waiting.pop(0)
                yield about, result()
        yield from ((about, result()) for about, result in waiting)

    @torch.no_grad()
    def _start(self, function: Callable[..., Tensor], batches: Sequence[Tensor]) -> Callable[[], Tensor]:
        """Queue the work and its copies. Returns a function that waits for the result."""
        results, done, total, is_cuda = [], 0, len(batches[0]), self.device.type == "cuda"
        while done < total:
            size = min(self.size, total - done)
            try:
                result = function(*(send(batch[done : done + size], self.device) for batch in batches))
                results.append(result.to("cpu", non_blocking=is_cuda))
                done += size
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                if size == 1:
                    raise RunFailed(f"The device '{self.device}' has too little memory for a single item.") from error
                self.size = size // 2
        copied = torch.cuda.current_stream(self.device).record_event() if is_cuda else None

        def wait() -> Tensor:
            if copied is not None:
                copied.synchronize()
            return torch.cat(results)

        return wait


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator has an error class of its own.
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(words in str(error) for words in phrases)
