"""Apply a function to a batch in pieces that the device has room for."""

from collections.abc import Callable

import torch
from torch import Tensor

from ladle.errors import RunFailed
from ladle.process import keep_freed_memory


class Chunker:
    """Halves its pieces whenever the device runs out of memory, and keeps the size that worked."""

    def __init__(self, device: torch.device, size: int) -> None:
        self.device, self.size = device, size
        keep_freed_memory()

    @torch.no_grad()
    def __call__(self, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
        results, done, total = [], 0, len(batches[0])
        while done < total:
            size = min(self.size, total - done)
            try:
                results.append(function(*(batch[done : done + size].to(self.device) for batch in batches)).cpu())
                done += size
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                if size == 1:
                    raise RunFailed(f"The device '{self.device}' has too little memory for a single item.") from error
                self.size = size // 2
        return torch.cat(results)


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator has an error class of its own.
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(words in str(error) for words in phrases)
